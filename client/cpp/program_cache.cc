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

}  // namespace

v1::ComputeResponse ProgramCache::Send(
    const Call& call, v1::ComputeRequest request,
    absl::FunctionRef<v1::ComputeResponse(v1::ComputeRequest)> send) {
  const std::string key = KeyOf(call, request);
  v1::ComputeRequest rerun;
  rerun.set_verify(request.verify());
  if (const std::scoped_lock lock(mutex_); entries_.contains(key)) {
    Entry& entry = entries_.at(key);
    if (entry.whole_calls == 0) rerun.mutable_rerun()->set_program(entry.digest);
    if (entry.whole_calls > 0) --entry.whole_calls;
  }
  const bool missed = rerun.has_rerun();  // By the time that it goes whole.
  for (request.set_remember(true);;) try {
      if (rerun.has_rerun()) return send(rerun);
      v1::ComputeResponse reply = send(request);
      const std::scoped_lock lock(mutex_);
      if (reply.program().empty()) return reply;
      if (!entries_.contains(key)) bytes_ += key.size();
      if (bytes_ > kMostCacheBytes) {
        entries_.clear();
        bytes_ = key.size();
      }
      Entry& entry = entries_[key];
      entry.digest = reply.program();
      if (missed) entry.whole_calls = entry.misses++;
      return reply;
    } catch (const RpcError& error) {
      // With the second, this replica is older than the one whose limits the client has.
      const bool is_unknown =
          error.reason() == "UNKNOWN_PROGRAM" || error.reason() == "UNKNOWN_FIELD";
      if (!is_unknown || !request.remember()) throw;
      request.set_remember(rerun.has_rerun());
      rerun.clear_rerun();
    }
}

}  // namespace linalgd::detail
