// The part of the scheduler that decides what follows the loss of a worker. docs/faults.md has the
// ladder in words.
#include <algorithm>
#include <set>

#include "ops/operation.h"
#include "schedule/pieces.h"
#include "schedule/scheduler.h"

namespace linalgd {
namespace {

// Losses that a call cannot have caused, before it is given up.
constexpr int kMostInterruptions = 16;

// Bounds on the rescue CPU, which must not become the slow way to do everything.
constexpr double kLongestRescueSeconds = 60;
constexpr int64_t kMostRescues = 64;
// A GPU's worker holds a piece's tensors in its own memory meanwhile, which no budget counts.
constexpr int64_t kLargestPieceOnHost = int64_t{1} << 30;

Error FaultsWorkers(const Call& call, std::string_view and_then) {
  return {
      Reason::kCallFaultsWorkers,
      Cat(call.plan().operation->name, " of ", call.plan().Describe(), " brings down the workers ",
          "that run it, and ", and_then, ". Do not retry; the server's log has the faults ",
          "under the request id ", call.request_id)};
}

// A call, and whether it had the lost worker to itself.
struct Suspect {
  RecordPtr record;
  bool alone;
  bool on_host;
};

// Marks the jobs of a process as lost, and returns their calls.
std::vector<Suspect> LoseFlights(std::map<ipc::JobId, Flight>& flights, ProcessId process) {
  std::vector<Suspect> suspects;
  for (auto& [id, flight] : flights) {
    if (flight.process != process) continue;
    flight.lost = true;
    for (const Flight::PieceOfCall& piece : flight.pieces) {
      if (std::ranges::find(suspects, piece.record, &Suspect::record) != suspects.end()) continue;
      suspects.push_back({piece.record, flight.route != Route::kShared, flight.on_host});
    }
  }
  return suspects;
}

double SecondsOnOneCore(const Call& call) {
  double seconds = 0;
  for (const auto& [plan, tensors, number] : call.steps)
    seconds += EstimateSeconds(plan->cost, plan->problem, Processor::kCpu);
  return seconds;
}

bool CallsMayHaveCaused(const Loss& loss) { return loss.fault && CallMayCause(*loss.fault); }

}  // namespace

bool Scheduler::HandleLosses() {
  const std::vector<Loss> losses = supervisor_.TakeLosses();
  for (const Loss& loss : losses) HandleLoss(loss);
  return !losses.empty();
}

void Scheduler::HandleLoss(const Loss& loss) {
  const std::vector<Suspect> suspects = LoseFlights(flights_, loss.process);
  const bool quarantined =
      loss.fault == Fault::kSelfTest || supervisor_.state(loss.slot) == WorkerState::kQuarantined;
  for (const auto& [record, alone, on_host] : suspects) {
    // Until the process is gone it may still write, so nothing of its calls runs or is freed.
    record->group->unreaped += loss.ended ? -1 : 1;
    record->lost_its_device |= quarantined;
  }
  if (!loss.ended) return;

  held_by_unkillable_.erase(loss.process);
  std::erase_if(flights_, [&](const auto& entry) {
    const Flight& flight = entry.second;
    if (flight.process != loss.process) return false;
    RecordJob(flight, JobEnd::kLost, clock_());
    for (const auto& [record, range] : flight.pieces) {
      --record->running_jobs;
      record->lost.push_back(range);
      record->ran_long |= loss.since >= std::min(flight.deadline, flight.started + kLongWait);
      Requeue(record);
    }
    return true;
  });

  if (loss.fault) {
    std::vector<const Call*> calls;
    calls.reserve(suspects.size());
    for (const Suspect& suspect : suspects) calls.push_back(&suspect.record->call);
    observer_.WorkerFaulted(loss, calls);
  }
  if (loss.fault && loss.was_serving && loss.slot != supervisor_.rescue_slot() &&
      loss.fault != Fault::kStartFailed) {
    const auto incident = incidents_.emplace_back(std::make_shared<Incident>(Incident{
        .slot = loss.slot, .since = loss.since, .unexplained = CallMayCause(*loss.fault)}));
    for (const auto& [record, alone, on_host] : suspects) {
      // A call that is not run again, or that asked for a fault, may well be the cause.
      if (record->ended || record->call.injection != Injection::kNone)
        incident->unexplained = false;
      if (record->ended) continue;
      ++incident->open_calls;
      record->incidents.push_back(incident);
    }
  }
  std::set<const Group*> judged;
  for (const auto& [record, alone, on_host] : suspects) {
    if (loss.fault == Fault::kUnkillable) held_by_unkillable_.emplace(loss.process, record);
    if (!record->ended) Interrupt(record, loss);
    Group& group = *record->group;
    // A part that has ended still counts against those that have not.
    if (CallsMayHaveCaused(loss) && (!record->ended || group.parts > 0) &&
        judged.insert(&group).second) {
      Judge(group, record->call, loss, alone, on_host || loss.slot == supervisor_.rescue_slot());
    }
    if (record->ended) continue;
    if (record->call.is_bound()) Restart(*record);
    observer_.Replaying(record->call);
  }
}

void Scheduler::Interrupt(const RecordPtr& record, const Loss& loss) {
  ++record->outcome.attempts;
  record->last_lost_slot = loss.slot;
  if (loss.fault == Fault::kUnkillable) {
    End(record, Error(Reason::kWorkersLost, "a worker that ran the call is stuck in the driver"));
  } else if (!CallsMayHaveCaused(loss) && ++record->interruptions >= kMostInterruptions) {
    End(record, Error(Reason::kWorkersLost,
                      Cat(kMostInterruptions, " workers were killed or stopped while they ran the ",
                          "call; the server may be short of memory")));
  }
}

// `call` is a part of the group that was on the lost worker.
void Scheduler::Judge(Group& group, const Call& call, const Loss& loss, bool alone, bool on_cpu) {
  if (on_cpu) {
    group.error = FaultsWorkers(call, Cat("the CPU's too (", loss.detail, ')'));
  } else if (++group.faults >= 2 && alone) {
    group.culprit = true;
    if (call.injection == Injection::kNone) cool_down_.AddCulprit(call.plan(), clock_());
  }
  std::vector<RecordPtr> parts;
  for (const auto& [id, record] : records_) {
    if (record->group.get() == &group) parts.push_back(record);
  }
  std::ranges::sort(parts, {}, &CallRecord::id);
  for (const RecordPtr& part : parts) Isolate(part);
}

// Keeps a call as far from the others as the losses of its group demand.
void Scheduler::Isolate(const RecordPtr& record) {
  const Group& group = *record->group;
  if (group.error) End(record, group.error);
  if (group.error || group.faults == 0 || record->is_rescued()) return;
  const RescueCause cause = group.culprit ? RescueCause::kCulprit : RescueCause::kPrecaution;
  if (group.faults >= 2 && TryRescue(*record, cause)) return;
  if (group.culprit) {
    End(record, FaultsWorkers(record->call, "the CPU has no room for it"));
  } else {
    record->route = Route::kAlone;
  }
}

bool Scheduler::TryRescue(CallRecord& record, RescueCause cause) {
  if (!record.call.gpu.empty()) return TryRescueOnHost(record, cause);
  const int slot = supervisor_.rescue_slot();
  const double seconds = SecondsOnOneCore(record.call) / supervisor_.device(slot).threads;
  supervisor_.WantRescue(true);
  if (seconds > kLongestRescueSeconds || CountRescues() >= kMostRescues ||
      supervisor_.state(slot) == WorkerState::kQuarantined) {
    return false;
  }
  record.route = Route::kRescue;
  observer_.Rescuing(record.call, cause);
  return true;
}

// It runs alone, so that it takes no other call with it if it brings this worker down too.
bool Scheduler::TryRescueOnHost(CallRecord& record, RescueCause cause) {
  const bool fits = std::ranges::all_of(record.call.steps, [](const PlacedStep& step) {
    const int64_t limit = PieceLimit(step, Processor::kCpu);
    return LargestPiece(*step.plan, limit, Processor::kCpu).bytes <= kLargestPieceOnHost;
  });
  if (!fits || SecondsOnOneCore(record.call) > kLongestRescueSeconds ||
      CountRescues() >= kMostRescues) {
    return false;
  }
  record.route = Route::kAlone;
  record.on_host = true;
  observer_.Rescuing(record.call, cause);
  return true;
}

int64_t Scheduler::CountRescues() const {
  return std::ranges::count_if(records_,
                               [](const auto& entry) { return entry.second->is_rescued(); });
}

void Scheduler::GiveUpRescue() {
  for (const RecordPtr& record : std::list(queue_)) {
    if (record->route != Route::kRescue) continue;
    record->route = Route::kAlone;
    if (record->group->culprit)
      End(record, FaultsWorkers(record->call, "no CPU worker can be started"));
  }
}

// The interrupted work of a call is done, on the slot `succeeded_on`, or will never be.
void Scheduler::Settle(CallRecord& record, std::optional<int> succeeded_on) {
  for (const auto& incident : std::exchange(record.incidents, {})) {
    --incident->open_calls;
    if (!succeeded_on || record.is_rescued()) {
      incident->unexplained = false;
      continue;
    }
    // Success on a CPU shows nothing, since the bug may be in code that only GPUs run.
    const DeviceSpec& other = supervisor_.device(*succeeded_on);
    incident->succeeded_elsewhere |=
        other.processor == Processor::kGpu && other.uuid != supervisor_.device(incident->slot).uuid;
  }
}

void Scheduler::CloseIncidents() {
  std::erase_if(incidents_, [&](const std::shared_ptr<Incident>& incident) {
    if (incident->open_calls > 0) return false;
    if (std::exchange(incident->unexplained, false) && incident->succeeded_elsewhere) {
      supervisor_.Strike(incident->slot,
                         Cat("it faulted on calls that then succeeded on another device: ",
                             supervisor_.status(incident->slot).last_error));
    }
    const WorkerState state = supervisor_.state(incident->slot);
    if (state == WorkerState::kReady) observer_.Recovered(clock_() - incident->since);
    return state == WorkerState::kReady || !InService(state);
  });
}

}  // namespace linalgd
