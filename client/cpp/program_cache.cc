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
  if (const std::scoped_lock lock(mutex_); digests_.contains(key))
    rerun.mutable_rerun()->set_program(digests_.at(key));
  try {
    try {
      if (rerun.has_rerun()) return send(std::move(rerun));
    } catch (const RpcError& error) {
      if (error.reason() != "UNKNOWN_PROGRAM") throw;
    }
    request.set_remember(true);
    v1::ComputeResponse reply = send(request);
    const std::scoped_lock lock(mutex_);
    if (bytes_ > kMostCacheBytes) {
      digests_.clear();
      bytes_ = 0;
    }
    if (!reply.program().empty() && digests_.insert_or_assign(key, reply.program()).second)
      bytes_ += key.size();
    return reply;
  } catch (const RpcError& error) {
    // This replica is older than the one whose limits the client has.
    if (error.reason() != "UNKNOWN_FIELD") throw;
  }
  request.clear_remember();
  return send(std::move(request));
}

}  // namespace linalgd::detail
