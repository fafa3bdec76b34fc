#include "server/rpc/watchdog.h"

#include <grpc/grpc.h>

#include <algorithm>
#include <vector>

namespace linalgd {
namespace {

constexpr double kSlowestBytesPerSecond = 256 << 10;

Duration EarnedBy(int64_t bytes) {
  return FromSeconds(static_cast<double>(bytes) / kSlowestBytesPerSecond);
}

}  // namespace

Transfer::Transfer(Watchdog& watchdog, grpc::ServerContextBase& context, TenantPtr tenant)
    : watchdog_(watchdog), context_(context), tenant_(std::move(tenant)) {
  const std::scoped_lock lock(watchdog.mutex_);
  place_ = watchdog.transfers_.insert(watchdog.transfers_.end(), this);
}

Transfer::~Transfer() {
  const std::scoped_lock lock(watchdog_.mutex_);
  watchdog_.transfers_.erase(place_);
}

void Transfer::Expect(int64_t bytes) {
  deadline_ = std::min(deadline_.load(), Now() + watchdog_.timeout_) + EarnedBy(bytes);
}

void Transfer::Pause() {
  deadline_ = Time::max();
  afresh_ = true;
}

bool Transfer::IsOverdue(const Watchdog::Traffic& traffic) {
  const Time deadline = deadline_;
  if (deadline == Time::max()) return false;
  const Time now = Now();
  const Time latest = now + watchdog_.timeout_;
  const int64_t moved = traffic(context_.peer());
  if (afresh_.exchange(false) || !pace_) pace_ = {moved, latest};
  const Duration earned = EarnedBy(std::max<int64_t>(moved - pace_->traffic, 0));
  pace_ = {moved, std::min(pace_->deadline + earned, latest)};
  return now >= std::min(deadline, pace_->deadline);
}

void Watchdog::Patrol(const Traffic& traffic) {
  std::vector<grpc_call*> overdue;
  {
    const std::scoped_lock lock(mutex_);
    for (Transfer* transfer : transfers_) {
      if (transfer->stalled_ || !transfer->IsOverdue(traffic)) continue;
      transfer->stalled_ = true;
      refusals_.Record(Stalled(), *transfer->tenant_);
      grpc_call_ref(overdue.emplace_back(transfer->context_.c_call()));
    }
  }
  // Outside the lock, since a cancellation may end its RPC at once.
  for (grpc_call* call : overdue) {
    grpc_call_cancel_with_status(call, GRPC_STATUS_DEADLINE_EXCEEDED, Stalled().what(), nullptr);
    grpc_call_unref(call);
  }
}

}  // namespace linalgd
