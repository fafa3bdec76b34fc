#include "server/rpc/watchdog.h"

#include <grpc/grpc.h>

#include <algorithm>
#include <vector>

namespace linalgd {
namespace {

constexpr double kSlowestBytesPerSecond = 256 << 10;

}  // namespace

Transfer::Transfer(Watchdog& watchdog, grpc_call* call) : watchdog_(watchdog), call_(call) {
  const std::scoped_lock lock(watchdog.mutex_);
  place_ = watchdog.transfers_.insert(watchdog.transfers_.end(), this);
}

Transfer::~Transfer() {
  const std::scoped_lock lock(watchdog_.mutex_);
  watchdog_.transfers_.erase(place_);
}

void Transfer::Expect(int64_t bytes) {
  const Duration earned = FromSeconds(static_cast<double>(bytes) / kSlowestBytesPerSecond);
  deadline_ = std::min(deadline_.load(), Now() + watchdog_.timeout_) + earned;
}

int Watchdog::Patrol() {
  std::vector<grpc_call*> overdue;
  {
    const std::scoped_lock lock(mutex_);
    for (Transfer* transfer : transfers_) {
      if (Now() < transfer->deadline_.load() || transfer->stalled_.exchange(true)) continue;
      grpc_call_ref(overdue.emplace_back(transfer->call_));
    }
  }
  // Outside the lock, since a cancellation may end its RPC at once.
  for (grpc_call* call : overdue) {
    grpc_call_cancel_with_status(call, GRPC_STATUS_DEADLINE_EXCEEDED,
                                 "the client stalled the transfer (--transfer-timeout)", nullptr);
    grpc_call_unref(call);
  }
  return static_cast<int>(overdue.size());
}

}  // namespace linalgd
