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

TicketPtr Scheduler::MakeTicket(Call call) {
  auto ticket = std::make_shared<Ticket>();
  ticket->id = ++last_call_id_;
  ticket->call = std::move(call);
  if (!ticket->call.account) ticket->call.account = common_account_;
  ticket->submitted = ticket->step_begun = clock_();
  ticket->BeginStep(0);
  const Call& taken = ticket->call;
  ticket->anchor = ChooseAnchor(taken);
  ticket->may_merge = !taken.is_pipeline() && !taken.plan().problem.broadcasts() &&
                      taken.injection == Injection::kNone &&
                      std::ranges::none_of(taken.steps[0].tensors, [](const Placement& place) {
                        return place.mirror != nullptr;
                      });
  return ticket;
}

void Scheduler::Submit(std::span<const TicketPtr> tickets) {
  const Time now = clock_();
  for (const TicketPtr& ticket : tickets) {
    // A pipeline is never cut, and cannot move to another worker for a neighbour's sake.
    ticket->group = groups_.Join(ticket->call.is_pipeline() ? "" : ticket->call.group, now);
    const bool cooling = std::ranges::any_of(ticket->call.steps, [&](const Step& step) {
      return cool_down_.Applies(step.plan->problem.kind, now);
    });
    if (cooling && !TryRescue(*ticket, RescueCause::kCoolDown)) ticket->route = Route::kAlone;
    tickets_.emplace(ticket->id, ticket);
    turns_.Join(*ticket->call.account, now);
    if (ticket->has_work()) Enqueue(ticket);
    Isolate(ticket);
  }
  Dispatch();
}

void Scheduler::Supply(CallId call, size_t unsupplied) {
  const auto found = tickets_.find(call);
  if (found == tickets_.end()) return;
  const TicketPtr ticket = found->second;
  const bool waited = !ticket->call.is_supplied();
  ticket->call.unsupplied = unsupplied;
  if (!waited || !ticket->call.is_supplied()) return;
  const Duration wait = clock_() - ticket->step_begun;
  ticket->submitted += wait;
  if (ticket->started) *ticket->started += wait;
  Enqueue(ticket);
  Dispatch();
}

void Scheduler::Cancel(CallId call, const Error& error) {
  if (const auto found = tickets_.find(call); found != tickets_.end()) End(found->second, error);
}

void Scheduler::NoteLackOfMemory(const Account* own) { memory_lack_ = {clock_(), own}; }

void Scheduler::CancelAll(const Error& error) {
  while (!tickets_.empty()) End(tickets_.begin()->second, error);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): this erases what a reference would point to.
void Scheduler::End(TicketPtr ticket, std::optional<Error> error) {
  if (ticket->ended) return;
  if (ticket->has_work()) queue_.remove(ticket);
  ticket->ended = true;
  tickets_.erase(ticket->id);
  Settle(*ticket, std::nullopt);

  const Time now = clock_();
  groups_.Leave(*ticket->group, now);
  Turns::Leave(*ticket->call.account, now);
  Outcome& outcome = ticket->outcome;
  outcome.error = std::move(error);
  outcome.queued = ticket->started.value_or(now) - ticket->submitted;
  outcome.computed = now - ticket->started.value_or(now);
  std::exchange(ticket->call.finish, nullptr)(std::move(outcome));
}

void Scheduler::Enqueue(const TicketPtr& ticket) {
  ticket->queued_since = clock_();
  queue_.push_back(ticket);
}

void Scheduler::Requeue(const TicketPtr& ticket) {
  if (ticket->has_work() && std::ranges::find(queue_, ticket) == queue_.end()) Enqueue(ticket);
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
  RecordJob(flight, static_cast<JobEnd>(done.result));
  if (done.fallbacks > 0) observer_.FellBack(flight.slot, done.fallbacks);
  for (size_t index = 0; index < flight.parts.size(); ++index) Complete(flight, index, done);
}

void Scheduler::Complete(const Flight& flight, size_t index, const ipc::Done& done) {
  const Flight::Part& part = flight.parts[index];
  Ticket& ticket = *part.ticket;
  const DeviceSpec& device = supervisor_.device(flight.slot);
  --ticket.running_jobs;
  if (ticket.ended) return;
  const bool failed = done.result != ipc::JobResult::kOk;
  if (const size_t steps_done =
          failed ? std::min<size_t>(done.step, flight.later_steps) : flight.later_steps) {
    ticket.BeginStep(ticket.call.current + steps_done);
    ticket.next = ticket.count();
  }
  if (done.result == ipc::JobResult::kOutOfMemory && flight.on_standby) {
    // The serving process can make room, by dropping what it has cached.
    ticket.too_large_for_standby = true;
    ticket.lost.push_back(part.range);
    if (ticket.call.is_pipeline()) Restart(ticket);
    Requeue(part.ticket);
    return;
  }
  if (failed) {
    if (flight.parts.size() == 1) {
      End(part.ticket, Explain(ticket.call, device, done));
      return;
    }
    // A call must not fail for a neighbour's sake.
    ticket.may_merge = false;
    ticket.next = 0;
    Requeue(part.ticket);
    return;
  }

  AddDevice(ticket.outcome, device.name);
  if (done.used_cpu) AddDevice(ticket.outcome, "cpu");
  ticket.outcome.verified &= done.verified[index];
  ticket.unfinished -= flight.later_steps > 0 ? ticket.count() : part.range.count;
  if (ticket.unfinished == 0 && ticket.call.current + 1 < ticket.call.steps.size()) {
    ticket.BeginStep(ticket.call.current + 1);
    ticket.step_begun = clock_();
    Requeue(part.ticket);
    // All that a loss can have interrupted is done, and the client's pace is no part of a recovery.
    if (!ticket.call.is_supplied()) Settle(ticket, flight.slot);
    return;
  }
  // What a loss interrupted is a piece, or the whole of a pipeline.
  if (ticket.call.is_pipeline() ? ticket.unfinished == 0
                                : ticket.lost.empty() && ticket.running_jobs == 0) {
    Settle(ticket, flight.slot);
  }
  if (ticket.unfinished == 0) End(part.ticket);
}

void Scheduler::OnRecomputing(ProcessId process, const ipc::Recomputing& recomputing) {
  if (Flight* flight = FindFlight(process, recomputing.job)) {
    flight->deadline = std::max(flight->deadline, flight->started + options_.job_timeout);
  }
}

void Scheduler::OnMissed(ProcessId process, const ipc::Missed& missed) {
  const Flight* flight = FindFlight(process, missed.job);
  if (flight == nullptr || flight->parts.empty()) return;
  std::vector<const Call*> calls;
  for (const Flight::Part& part : flight->parts) calls.push_back(&part.ticket->call);
  const Call& first = *calls[0];
  const Plan& plan =
      *first.steps[first.current + std::min<size_t>(missed.step, flight->later_steps)].plan;
  observer_.AnswersMissed(flight->slot, missed.blame, missed.matrices, plan, calls);
  if (missed.blame != Blame::kDevice || flight->corrupted_once) return;
  supervisor_.Strike(flight->slot, Cat("it gave a wrong answer to ", plan.operation->name, " of ",
                                       plan.Describe()));
}

void Scheduler::RecordJob(const Flight& flight, JobEnd end) {
  const Time now = clock_();
  const Time previous = std::exchange(slots_[flight.slot].last_job, now);
  if (flight.parts.empty()) return;
  observer_.JobEnded(flight.slot, end, flight.parts.size(),
                     now - std::max(previous, flight.started));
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
  for (const Flight::Part& part : flight.parts) matrices += static_cast<double>(part.range.count);
  for (const auto& [ticket, range] : flight.parts) {
    turns_.Charge(*ticket->call.account, seconds * static_cast<double>(range.count) / matrices);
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
  for (const TicketPtr& ticket : std::list(queue_)) {
    if (ticket->route == Route::kRescue) continue;
    if (!ticket->lost_its_device || !TryRescue(*ticket, RescueCause::kQuarantine)) {
      End(ticket, error);
    }
  }
}

}  // namespace linalgd
