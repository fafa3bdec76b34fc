// The part of the scheduler that gives a call a worker to itself, so that a fault names it. A short
// piece borrows the serving process. A long one would stop every other call there, so it goes to
// the standby.
#include <algorithm>
#include <tuple>

#include "schedule/pieces.h"
#include "schedule/scheduler.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// Calls that run alone hold a serving process for this long. Then the other calls get a round.
constexpr Duration kIsolationSlice = 100ms;
// The next piece or the next call may want the standby too.
constexpr Duration kStandbyLinger = 1s;

}  // namespace

// Returns a worker that must take no more jobs, so that it falls idle for the next such call. Only
// one call at a time runs on a serving process and one on a standby, so that few can fall at once.
ProcessId Scheduler::DispatchAlone() {
  const auto one_runs = [&](bool on_standby) {
    return std::ranges::any_of(flights_, [&](const auto& entry) {
      const Flight& flight = entry.second;
      return flight.route == Route::kAlone && !flight.lost && flight.on_standby == on_standby;
    });
  };
  RecordPtr for_serving;
  RecordPtr for_standby;
  std::optional<int> lender;
  for (const RecordPtr& record : queue_) {
    if (!MayRunAlone(*record)) continue;
    const std::optional<int> slot = ChooseStandby(*record);
    if (!slot && !for_serving) for_serving = record;
    if (slot && !for_standby) std::tie(for_standby, lender) = std::pair(record, slot);
  }
  if (lender && !one_runs(true)) {
    if (const std::optional<Usable> standby = supervisor_.LendStandby(*lender)) {
      LaunchAlone(for_standby, *standby);
    }
  }
  if (one_runs(false)) return 0;
  if (for_serving) return ClearWorkerFor(for_serving);
  isolating_since_.reset();
  return 0;
}

// A suspect's jobs on other workers end first, since they may bring those down too.
bool Scheduler::MayRunAlone(const CallRecord& record) const {
  if (!record.Awaits(Route::kAlone) || record.running_jobs > 0) return false;
  const auto is_sibling = [&](const Flight::PieceOfCall& piece) {
    return piece.record->group == record.group;
  };
  return record.group->faults == 0 || std::ranges::none_of(flights_, [&](const auto& entry) {
           return std::ranges::any_of(entry.second.pieces, is_sibling);
         });
}

// The slot whose standby shall run the call. That may have to start first.
std::optional<int> Scheduler::ChooseStandby(const CallRecord& record) {
  if (record.process != 0) return supervisor_.LenderOf(record.process);
  const std::optional<Usable> worker = ChooseForReplay(record);
  if (!worker || record.too_large_for_standby) return std::nullopt;
  const Processor processor = ProcessorFor(record, worker->slot);
  const bool is_long =
      record.ran_long || std::ranges::any_of(record.call.steps, [&](const PlacedStep& step) {
        return HasLongPieces(*step.plan, processor);
      });
  if (!is_long && LoadOf(worker->process).long_jobs == 0) return std::nullopt;
  slots_[worker->slot].standby_needed = clock_();
  if (!supervisor_.AskForStandby(worker->slot)) return std::nullopt;
  return worker->slot;
}

// Another device if there is one, which tells a bad device from a bad call.
std::optional<Usable> Scheduler::ChooseForReplay(const CallRecord& record) const {
  const auto badness = [&](const Usable& worker) {
    const int lost = record.last_lost_slot;
    const DeviceSpec& device = supervisor_.device(worker.slot);
    const bool same_device = lost >= 0 && device.name == supervisor_.device(lost).name;
    return std::tuple(same_device, device.processor == Processor::kCpu,
                      LoadOf(worker.process).jobs);
  };
  std::optional<Usable> best;
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    const std::optional<Usable> worker = supervisor_.usable(slot);
    const bool is_tied = record.process != 0 || !record.call.gpu.empty();
    if (!worker || (is_tied && !MayRunOn(record, *worker))) continue;
    if (!best || badness(*worker) < badness(*best)) best = worker;
  }
  return best;
}

ProcessId Scheduler::ClearWorkerFor(const RecordPtr& record) {
  if (isolating_since_ && clock_() - *isolating_since_ > kIsolationSlice) {
    isolating_since_.reset();
    DispatchShared(0);
  }
  const std::optional<Usable> worker = ChooseForReplay(*record);
  if (!worker) return 0;
  if (LoadOf(worker->process).jobs == 0) {
    if (!isolating_since_) isolating_since_ = clock_();
    LaunchAlone(record, *worker);
  }
  return worker->process;
}

void Scheduler::LaunchAlone(const RecordPtr& record, const Usable& worker) {
  Launch(worker, {.pieces = {TakePiece(record, ProcessorFor(*record, worker.slot))},
                  .route = Route::kAlone,
                  .on_standby = worker.process != supervisor_.serving(worker.slot),
                  .on_host = record->on_host});
}

void Scheduler::ReleaseIdleStandby(int slot) {
  std::optional<Time>& needed = slots_[slot].standby_needed;
  if (!needed) return;
  const ProcessId standby = supervisor_.standby(slot);
  if (standby != 0 && (LoadOf(standby).jobs > 0 || OldestPipelineOn(standby))) needed = clock_();
  if (clock_() - *needed < kStandbyLinger) return;
  needed.reset();
  supervisor_.ReleaseStandby(slot);
}

}  // namespace linalgd
