#include "client/cpp/program_cache.h"

#include "client/cpp/remote.h"

namespace linalgd::detail {
namespace {

// Beyond this the cache starts afresh, which costs each program one more whole request.
constexpr size_t kMostCacheBytes = size_t{16} << 20;

// A cached program also fixes which operands are handles, and those tensors' own types and shapes.
std::string KeyOf(const Call& call, const v1::ComputeRequest& request) {
  std::string key = request.SerializeAsString();
  for (size_t slot = 0; slot < call.bindings.size(); ++slot) {
    if (call.program.slots[slot].kind != Slot::kHandle) continue;
    const TensorSpec& own = call.bindings[slot].remote()->spec;
    key.append(std::to_string(slot)).append(Name(own.dtype)).append(ToString(own.shape));
  }
  return key;
}

// Nothing if the replica lacks the program, or is older than the one whose limits the client has.
std::optional<v1::ComputeResponse> IfKnown(auto send, const v1::ComputeRequest& request) try {
  return send(request);
} catch (const RpcError& error) {
  if (error.reason() != "UNKNOWN_PROGRAM" && error.reason() != "UNKNOWN_FIELD") throw;
  return std::nullopt;
}

}  // namespace

v1::ComputeResponse ProgramCache::Send(
    const Call& call, v1::ComputeRequest request,
    absl::FunctionRef<v1::ComputeResponse(v1::ComputeRequest)> send) {
  const std::string key = KeyOf(call, request);
  const std::string digest = DigestFor(key);
  v1::ComputeRequest rerun;
  rerun.set_verify(request.verify());
  rerun.mutable_rerun()->set_program(digest);
  if (auto reply = digest.empty() ? std::nullopt : IfKnown(send, rerun)) return *std::move(reply);
  request.set_remember(true);
  auto reply = IfKnown(send, request);
  if (reply && !reply->program().empty()) Learn(key, reply->program(), !digest.empty());
  request.clear_remember();
  return reply ? *std::move(reply) : send(request);
}

std::string ProgramCache::DigestFor(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() || found->second.whole_calls-- > 0 ? "" : found->second.digest;
}

void ProgramCache::Learn(const std::string& key, const std::string& digest, bool missed) {
  const std::scoped_lock lock(mutex_);
  if (!entries_.contains(key)) bytes_ += key.size();
  if (bytes_ > kMostCacheBytes) {
    entries_.clear();
    bytes_ = key.size();
  }
  Entry& entry = entries_[key];
  entry.digest = digest;
  if (missed) entry.whole_calls = entry.misses++;
}

}  // namespace linalgd::detail
