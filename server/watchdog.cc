#include "server/watchdog.h"

#include <grpc/grpc.h>

#include <algorithm>

namespace linalgd {
namespace {

constexpr double kSlowestBytesPerSecond = 256 << 10;

}  // namespace

void Transfer::Expect(int64_t bytes) {
  const Duration earned = FromSeconds(static_cast<double>(bytes) / kSlowestBytesPerSecond);
  deadline_ = std::min(deadline_.load(), Now() + timeout_) + earned;
}

void Transfer::Pause() { deadline_ = Time::max(); }

Watchdog::~Watchdog() {
  for (const Entry& entry : entries_) grpc_call_unref(entry.call);
}

std::shared_ptr<Transfer> Watchdog::Watch(grpc_call* call) {
  auto transfer = std::make_shared<Transfer>(timeout_);
  grpc_call_ref(call);
  const std::scoped_lock lock(mutex_);
  entries_.push_back({call, transfer});
  return transfer;
}

int Watchdog::Patrol() {
  std::list<Entry> entries;
  {
    const std::scoped_lock lock(mutex_);
    entries.swap(entries_);
  }
  int cancelled = 0;
  std::erase_if(entries, [&](const Entry& entry) {
    if (const std::shared_ptr<Transfer> transfer = entry.transfer.lock()) {
      if (Now() < transfer->deadline_.load()) return false;
      transfer->stalled_ = true;
      ++cancelled;
      grpc_call_cancel_with_status(entry.call, GRPC_STATUS_DEADLINE_EXCEEDED,
                                   "the client stalled the transfer (--transfer-timeout)", nullptr);
    }
    grpc_call_unref(entry.call);
    return true;
  });
  const std::scoped_lock lock(mutex_);
  entries_.splice(entries_.end(), entries);
  return cancelled;
}

}  // namespace linalgd
