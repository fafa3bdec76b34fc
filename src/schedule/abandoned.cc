// The part of the scheduler that ends jobs for which nobody waits. Only the end of its process can
// stop a job, and that must cost no other call anything.
#include <algorithm>

#include "schedule/scheduler.h"

namespace linalgd {
namespace {

// A new process costs a start and a cold cache, which no caller shall be able to cause at will.
constexpr Duration kBetweenReplacements = std::chrono::seconds(30);

}  // namespace

void Scheduler::ClearAbandonedJobs() {
  for (int slot = 0; slot <= supervisor_.rescue_slot(); ++slot) {
    slots_[slot].intake = Intake::kAll;
    for (const ProcessId process : {supervisor_.serving(slot), supervisor_.standby(slot)}) {
      if (process != 0) ClearAbandonedJobsOf(slot, process);
    }
  }
}

void Scheduler::ClearAbandonedJobsOf(int slot, ProcessId process) {
  const Time now = clock_();
  std::vector<const Call*> abandoned;
  const Flight* overdue = nullptr;
  bool any_wanted = false;
  bool long_wanted = false;
  for (const auto& [id, flight] : flights_) {
    if (flight.process != process) continue;
    if (!flight.is_abandoned()) {
      any_wanted = true;
      long_wanted |= flight.IsLong(now);
    } else if (now >= flight.deadline) {
      overdue = &flight;
    } else if (now - flight.started >= kLongWait) {
      abandoned.push_back(&flight.pieces[0].record->call);
    }
  }
  SlotState& state = slots_[slot];
  if (overdue == nullptr && (abandoned.empty() || now < state.next_replacement ||
                             !BlocksACall(slot, process, abandoned))) {
    return;
  }
  // A pipeline would lose what its steps have left on the device. But one that waits for a job that
  // has overrun might wait for ever.
  if (const std::optional<Time> begun = OldestPipelineOn(process);
      begun && (any_wanted || overdue == nullptr)) {
    any_wanted = true;
    long_wanted |= now - *begun >= kLongWait;
  }
  if (any_wanted) {
    // While new jobs keep coming, the moment without a wanted one would never come.
    if (overdue != nullptr) state.intake = Intake::kNoLongPiece;
    if (!long_wanted) state.intake = Intake::kNoNewCall;
  } else if (overdue != nullptr) {
    CondemnForOverrun(*overdue);
  } else {
    state.next_replacement = now + kBetweenReplacements;
    observer_.WorkerReplaced(slot, abandoned);
    supervisor_.Replace(process);
  }
}

bool Scheduler::BlocksACall(int slot, ProcessId process,
                            std::span<const Call* const> abandoned) const {
  const Time now = clock_();
  const auto holds_that_memory = [&](const Call* call) {
    return memory_lack_.own == nullptr || memory_lack_.own == call->account.get();
  };
  if (now - memory_lack_.noted < kLongWait && std::ranges::any_of(abandoned, holds_that_memory))
    return true;
  return std::ranges::any_of(queue_, [&](const RecordPtr& record) {
    if (now - record->queued_since < kLongWait) return false;
    if (slot == supervisor_.rescue_slot()) return record->Awaits(Route::kRescue);
    return record->Awaits(Route::kAlone) ||
           (process == supervisor_.serving(slot) && record->Awaits(Route::kShared) &&
            MayRunOn(*record, {process, slot}));
  });
}

}  // namespace linalgd
