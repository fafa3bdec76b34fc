#include "schedule/scheduler.h"

#include <algorithm>

#include "ops/operation.h"

namespace linalgd {
namespace {

constexpr Duration kRescueIdleLife = std::chrono::minutes(5);
// A running job is charged in such steps, since a merged one has many accounts to visit.
constexpr double kChargeStepSeconds = 1e-3;

Error Explain(const Call& call, const DeviceSpec& device, const ipc::Done& done) {
  const std::string what = Cat(call.plan().operation->name, " of ", call.plan().Describe());
  if (done.result == ipc::JobResult::kBadIndex) {
    return {Reason::kIndexOutOfRange, done.detail.str(), call.step().number};
  }
  if (done.result == ipc::JobResult::kOutOfMemory) {
    return {Reason::kDeviceOutOfMemory,
            Cat(what, ": one matrix and its workspace do not fit in the free memory of ",
                device.name, " (", done.detail.str(), "). --no-standby frees some on a GPU"),
            call.step().number};
  }
  return {Reason::kInternal, Cat(what, " failed on ", device.name, ": ", done.detail.str()),
          call.step().number};
}

void AddDevice(Outcome& outcome, const std::string& name) {
  if (std::ranges::count(outcome.devices, name) == 0) outcome.devices.push_back(name);
}

}  // namespace

Scheduler::Scheduler(const SchedulerOptions& options, Supervisor& supervisor, ProcessHost& host,
                     Observer& observer, Supervisor::Clock clock)
    : options_(options),
      supervisor_(supervisor),
      host_(host),
      observer_(observer),
      clock_(std::move(clock)),
      slots_(supervisor.rescue_slot() + 1, {.last_job = clock_()}),
      check_policy_(options.verify) {}

RecordPtr Scheduler::MakeRecord(Call call) {
  auto record = std::make_shared<CallRecord>();
  record->id = ++last_call_id_;
  record->call = std::move(call);
  if (!record->call.account) record->call.account = common_account_;
  record->submitted = record->step_begun = clock_();
  record->BeginStep(0);
  const Call& taken = record->call;
  record->anchor = ChooseAnchor(taken);
  record->buffers = BufferUse(taken);
  record->may_merge = !taken.is_bound() && !taken.plan().is_array_step() && !taken.plan().mix &&
                      !taken.plan().problem.broadcasts() && taken.injection == Injection::kNone &&
                      std::ranges::none_of(taken.steps[0].tensors, [](const Placement& place) {
                        return place.mirror != nullptr;
                      });
  return record;
}

void Scheduler::Submit(std::span<const RecordPtr> records) {
  const Time now = clock_();
  for (const RecordPtr& record : records) {
    // A pipeline is never cut, and cannot move to another worker for a neighbour's sake.
    record->group = groups_.Join(record->call.is_pipeline() ? "" : record->call.group, now);
    const bool cooling = std::ranges::any_of(record->call.steps, [&](const PlacedStep& step) {
      return cool_down_.Applies(*step.plan, now);
    });
    if (cooling && !TryRescue(*record, RescueCause::kCoolDown)) record->route = Route::kAlone;
    records_.emplace(record->id, record);
    turns_.Join(*record->call.account, now);
    if (record->has_work()) Enqueue(record);
    Isolate(record);
  }
  Dispatch();
}

void Scheduler::Supply(CallId call, size_t unsupplied) {
  const auto found = records_.find(call);
  if (found == records_.end()) return;
  const RecordPtr record = found->second;
  const bool waited = !record->call.is_supplied();
  record->call.unsupplied = unsupplied;
  if (!waited || !record->call.is_supplied()) return;
  const Duration wait = clock_() - record->step_begun;
  record->submitted += wait;
  if (record->started) *record->started += wait;
  Enqueue(record);
  Dispatch();
}

void Scheduler::Cancel(CallId call, const Error& error) {
  if (const auto found = records_.find(call); found != records_.end()) End(found->second, error);
}

void Scheduler::NoteLackOfMemory(const Account* own) { memory_lack_ = {clock_(), own}; }

void Scheduler::CancelAll(const Error& error) {
  while (!records_.empty()) End(records_.begin()->second, error);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): this erases what a reference would point to.
void Scheduler::End(RecordPtr record, std::optional<Error> error) {
  if (record->ended) return;
  if (record->has_work()) queue_.remove(record);
  record->ended = true;
  records_.erase(record->id);
  Settle(*record, std::nullopt);

  const Time now = clock_();
  groups_.Leave(*record->group, now);
  Turns::Leave(*record->call.account, now);
  Outcome& outcome = record->outcome;
  outcome.error = std::move(error);
  outcome.queued = record->started.value_or(now) - record->submitted;
  outcome.computed = now - record->started.value_or(now);
  std::exchange(record->call.finish, nullptr)(std::move(outcome));
}

void Scheduler::Enqueue(const RecordPtr& record) {
  record->queued_since = clock_();
  queue_.push_back(record);
}

void Scheduler::Requeue(const RecordPtr& record) {
  if (record->has_work() && std::ranges::find(queue_, record) == queue_.end()) Enqueue(record);
}

Flight* Scheduler::FindFlight(ProcessId process, ipc::JobId job) {
  const auto found = flights_.find(job);
  if (found != flights_.end() && found->second.process == process) return &found->second;
  supervisor_.Condemn(process, Fault::kProtocol, "it answered a job that it did not have");
  return nullptr;
}

void Scheduler::OnDone(ProcessId process, const ipc::Done& done) {
  const Flight* found = FindFlight(process, done.job);
  // Once a worker has left service its word counts for nothing, and its jobs wait for its end.
  if (found == nullptr || !supervisor_.IsLive(process)) return;
  MeterJobs();
  Flight flight = std::move(flights_.extract(done.job).mapped());
  Charge(flight);
  static_assert(static_cast<int>(JobEnd::kFailed) == static_cast<int>(ipc::JobResult::kFailed));
  // A job that finds a bad index has done what it should.
  const bool bad_index = done.result == ipc::JobResult::kBadIndex;
  RecordJob(flight, bad_index ? JobEnd::kOk : static_cast<JobEnd>(done.result), metered_);
  if (done.fallbacks > 0) observer_.FellBack(flight.slot, done.fallbacks);
  for (size_t index = 0; index < flight.pieces.size(); ++index) Complete(flight, index, done);
}

void Scheduler::Complete(const Flight& flight, size_t index, const ipc::Done& done) {
  const Flight::PieceOfCall& piece = flight.pieces[index];
  CallRecord& record = *piece.record;
  const DeviceSpec& device = supervisor_.device(flight.slot);
  --record.running_jobs;
  if (record.ended) return;
  const bool failed = done.result != ipc::JobResult::kOk;
  if (const size_t steps_done =
          failed ? std::min<size_t>(done.step, flight.later_steps) : flight.later_steps) {
    record.BeginStep(record.call.current + steps_done);
    record.next = record.count();
  }
  if (done.result == ipc::JobResult::kOutOfMemory && flight.on_standby) {
    // The serving process can make room, by dropping what it has cached.
    record.too_large_for_standby = true;
    record.lost.push_back(piece.range);
    if (record.call.is_bound()) Restart(record);
    Requeue(piece.record);
    return;
  }
  if (failed) {
    if (flight.pieces.size() == 1) {
      if (done.result == ipc::JobResult::kOutOfMemory) {
        record.outcome.full_gpu = device.uuid;
        record.outcome.unfit = record.call.step().plan;
      }
      End(piece.record, Explain(record.call, device, done));
      return;
    }
    // A call must not fail for a neighbour's sake.
    record.may_merge = false;
    record.next = 0;
    Requeue(piece.record);
    return;
  }

  if (!flight.on_host) AddDevice(record.outcome, device.name);
  if (done.used_cpu) AddDevice(record.outcome, "cpu");
  record.outcome.verified &= done.verified[index];
  record.unfinished -= flight.later_steps > 0 ? record.count() : piece.range.count;
  if (record.unfinished == 0 && record.call.current + 1 < record.call.steps.size()) {
    if (record.call.current < record.call.fetches) record.process = 0;
    record.BeginStep(record.call.current + 1);
    record.step_begun = clock_();
    Requeue(piece.record);
    // All that a loss can have interrupted is done, and the client's pace is no part of a recovery.
    if (!record.call.is_supplied()) Settle(record, flight.slot);
    return;
  }
  // What a loss interrupted is a piece, or the whole of a bound call.
  if (record.call.is_bound() ? record.unfinished == 0
                             : record.lost.empty() && record.running_jobs == 0) {
    Settle(record, flight.slot);
  }
  if (record.unfinished == 0) End(piece.record);
}

void Scheduler::OnRecomputing(ProcessId process, const ipc::Recomputing& recomputing) {
  if (Flight* flight = FindFlight(process, recomputing.job)) {
    flight->deadline = std::max(flight->deadline, flight->started + options_.job_timeout);
  }
}

void Scheduler::OnMissed(ProcessId process, const ipc::Missed& missed) {
  const Flight* flight = FindFlight(process, missed.job);
  if (flight == nullptr || flight->pieces.empty()) return;
  std::vector<const Call*> calls;
  for (const Flight::PieceOfCall& piece : flight->pieces) calls.push_back(&piece.record->call);
  const Call& first = *calls[0];
  const Plan& plan =
      *first.steps[first.current + std::min<size_t>(missed.step, flight->later_steps)].plan;
  observer_.AnswersMissed(flight->slot, missed.blame, missed.matrices, plan, calls);
  if (missed.blame != Blame::kDevice || flight->corrupted_once) return;
  supervisor_.Strike(flight->slot, Cat("it gave a wrong answer to ", plan.operation->name, " of ",
                                       plan.Describe()));
}

void Scheduler::RecordJob(const Flight& flight, JobEnd end, Time now) {
  const Time previous = std::exchange(slots_[flight.slot].last_job, now);
  if (flight.pieces.empty()) return;
  Time earliest = flight.started;
  for (const auto& [id, other] : flights_) {
    if (other.slot == flight.slot && !other.lost) earliest = std::min(earliest, other.started);
  }
  observer_.JobEnded(flight.slot, end, flight.pieces.size(), now - std::max(previous, earliest));
}

// The jobs that run at once on a device share its time equally.
void Scheduler::MeterJobs() {
  const Time now = clock_();
  const double seconds = ToSeconds(now - std::exchange(metered_, now));
  for (auto& [id, flight] : flights_) {
    if (flight.lost) continue;
    const auto together = std::ranges::count_if(flights_, [&](const auto& entry) {
      return entry.second.slot == flight.slot && !entry.second.lost;
    });
    flight.uncharged_seconds += seconds / static_cast<double>(together);
    if (flight.uncharged_seconds >= kChargeStepSeconds) Charge(flight);
  }
}

void Scheduler::Charge(Flight& flight) {
  const double seconds = std::exchange(flight.uncharged_seconds, 0);
  double matrices = 0;
  for (const Flight::PieceOfCall& piece : flight.pieces)
    matrices += static_cast<double>(piece.range.count);
  for (const auto& [record, range] : flight.pieces) {
    turns_.Charge(*record->call.account, seconds * static_cast<double>(range.count) / matrices);
  }
}

void Scheduler::Advance() {
  WatchDeadlines();
  // Losses lead to starts and to further losses, as when a strike brings a quarantine.
  for (bool again = true; again;) {
    supervisor_.Tick();
    CloseIncidents();
    again = HandleLosses();
  }
  Dispatch();
  ClearAbandonedJobs();
  TendIdleWorkers();
}

void Scheduler::WatchDeadlines() {
  const Time now = clock_();
  for (const auto& [id, flight] : flights_) {
    if (now >= flight.deadline && supervisor_.IsLive(flight.process) && !flight.is_abandoned()) {
      CondemnForOverrun(flight);
    }
  }
}

void Scheduler::CondemnForOverrun(const Flight& flight) {
  supervisor_.Condemn(flight.process, Fault::kOverrun,
                      Cat("a job ran for more than ", ToSeconds(flight.deadline - flight.started),
                          " s; --job-timeout is the ceiling"));
}

void Scheduler::TendIdleWorkers() {
  for (int slot = 0; slot <= supervisor_.rescue_slot(); ++slot) {
    ReleaseIdleStandby(slot);
    const ProcessId process = supervisor_.serving(slot);
    if (process == 0 || LoadOf(process).jobs > 0) continue;
    const Duration idle = clock_() - slots_[slot].last_job;
    const std::optional<Usable> worker = supervisor_.usable(slot);
    if (supervisor_.state(slot) == WorkerState::kDraining) {
      supervisor_.Release(slot);
    } else if (slot != supervisor_.rescue_slot()) {
      if (worker && idle >= options_.probe_interval) Launch(*worker, {});
    } else if (worker && idle >= kRescueIdleLife && CountRescues() == 0) {
      supervisor_.WantRescue(false);
      supervisor_.Release(slot);
    }
  }
}

void Scheduler::RefuseWithoutDevice() {
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    if (InService(supervisor_.state(slot))) return;
  }
  if (queue_.empty()) return;
  std::vector<std::string> states;
  states.reserve(supervisor_.rescue_slot());
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    states.push_back(Cat(supervisor_.device(slot).name, " is ", Name(supervisor_.state(slot))));
  }
  const Error error(Reason::kNoDevice, Cat("no device is in service (", Join(states, ", "),
                                           "); `linalgctl status` says why"));
  for (const RecordPtr& record : std::list(queue_)) {
    if (record->route == Route::kRescue || !record->call.gpu.empty()) continue;
    if (!record->lost_its_device || !TryRescue(*record, RescueCause::kQuarantine)) {
      End(record, error);
    }
  }
}

// A retry finds its operands on the host or lost, and keeps its outputs elsewhere.
void Scheduler::RefuseWithoutTheirGpu() {
  for (auto next = queue_.begin(); next != queue_.end();) {
    const RecordPtr& record = *next++;
    if (record->call.gpu.empty()) continue;
    std::optional<int> best;
    for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
      if (supervisor_.device(slot).uuid != record->call.current_gpu()) continue;
      if (!best || InService(supervisor_.state(slot))) best = slot;
    }
    if (!best || InService(supervisor_.state(*best))) continue;
    End(record, Error(Reason::kNoDevice,
                      Cat("the call has tensors on ", supervisor_.device(*best).name, ", which is ",
                          Name(supervisor_.state(*best)), "; `linalgctl status` says more")));
  }
}

}  // namespace linalgd
