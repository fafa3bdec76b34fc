// The part of the scheduler that decides what runs where.
#include <algorithm>
#include <limits>

#include "schedule/pieces.h"
#include "schedule/scheduler.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// A worker has a lane for small calls and one for short pieces, besides those for any work.
constexpr int kKeptLanes = 2;
// An injected hang is known to be one, so nobody has to wait for the usual margin.
constexpr Duration kInjectedHangAllowance = 2s;
constexpr Duration kProbeAllowance = 60s;

int CommonLanesOf(const Usable& worker) { return std::max(worker.lanes - kKeptLanes, 1); }

ipc::JobPiece Locate(const PlacedStep& step, const PlannedPiece& piece, ipc::JobHeader& job,
                     JobMemory& memory) {
  ipc::JobPiece located{.count = piece.mix ? piece.mix->count() : piece.problem.batch.count()};
  job.is_transfer = IsTransfer(*step.plan);
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const auto& [region, offset, mirror] = step.tensors.at(tensor);
    if (!region) continue;
    const int64_t skipped = piece.offsets.at(tensor);
    located.tensors.at(tensor) = {region->segment->id(), region->offset + offset + skipped};
    job.has_guest |= region->segment->use() == Use::kGuest;
    if (std::ranges::count(memory.segments, region->segment) == 0) {
      memory.segments.push_back(region->segment);
    }
    if (!mirror) continue;
    job.mirrors.at(tensor) = {mirror->id, mirror->bytes, skipped, mirror->stays};
    memory.mirrors.push_back(mirror);
  }
  return located;
}

// A corruption that came back with the replay would quarantine one device after another.
bool CarriesInjection(const CallRecord& record) {
  const Call& call = record.call;
  return !record.started || (!call.inject_once && call.injection != Injection::kCorrupt);
}

// The parts of a batch of mixed sizes differ in their totals.
bool AreOfAKind(const Plan& first, const Plan& second) {
  const Kind& a = first.problem.kind;
  const Kind& b = second.problem.kind;
  return first.mix && second.mix ? a.op == b.op && a.dtype() == b.dtype() : a == b;
}

}  // namespace

void Scheduler::Dispatch() {
  MeterJobs();
  // Or else the standby would get more of a call that has just brought its predecessor down.
  HandleLosses();
  RefuseWithoutDevice();
  RefuseWithoutTheirGpu();
  const Time now = clock_();
  for (auto next = queue_.begin(); next != queue_.end();) {
    const RecordPtr& record = *next++;
    RestartIfStranded(*record);
    if (now < record->call.deadline) continue;
    End(record, Error(Reason::kDeadlineExceeded, "the deadline passed while the call was queued"));
  }
  if (queue_.empty()) {
    isolating_since_.reset();
  } else {
    DispatchShared(DispatchAlone());
    DispatchRescue();
  }
  NoteWhoIsNext();
}

void Scheduler::NoteWhoIsNext() {
  const auto next = std::ranges::min_element(queue_, {}, [&](const RecordPtr& record) {
    return turns_.StandingOf(*record->call.account);
  });
  turns_.SetNext(next == queue_.end() ? nullptr : (*next)->call.account.get());
}

Scheduler::Load Scheduler::LoadOf(ProcessId process) const {
  const Time now = clock_();
  Load load;
  for (const auto& [id, flight] : flights_) {
    if (flight.process != process) continue;
    ++load.jobs;
    if (flight.bulk) ++(flight.on_kept_lane ? load.kept : load.bulk);
    load.long_jobs += flight.IsLong(now) ? 1 : 0;
    load.exclusive |= flight.route == Route::kAlone;
  }
  return load;
}

Processor Scheduler::ProcessorFor(const CallRecord& record, int slot) const {
  return record.on_host ? Processor::kCpu : supervisor_.device(slot).processor;
}

void Scheduler::DispatchShared(ProcessId reserved) {
  struct Candidate {
    Usable worker;
    Load load;
  };
  std::vector<Candidate> candidates;
  for (bool started = true; started && !queue_.empty();) {
    candidates.clear();
    for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
      const std::optional<Usable> worker = supervisor_.usable(slot);
      if (!worker || worker->process == reserved) continue;
      const Load load = LoadOf(worker->process);
      if (!load.exclusive && load.jobs < worker->lanes) candidates.push_back({*worker, load});
    }
    // The least loaded first, and among those the one that has waited longest.
    std::ranges::sort(candidates, {}, [&](const Candidate& candidate) {
      return std::pair(candidate.load.jobs, slots_[candidate.worker.slot].last_job);
    });
    started = std::ranges::any_of(candidates, [&](const Candidate& candidate) {
      return StartShared(candidate.worker, candidate.load);
    });
  }
}

// The tenant whose turn it is, and its call that has waited longest.
bool Scheduler::StartShared(const Usable& worker, const Load& load) {
  RecordPtr record;
  double lowest = std::numeric_limits<double>::infinity();
  for (const RecordPtr& waiting : queue_) {
    const double standing = turns_.StandingOf(*waiting->call.account);
    if (standing < lowest && waiting->Awaits(Route::kShared) && MayRunOn(*waiting, worker) &&
        HasLaneFor(*waiting, worker, load) && !WaitsForABuffer(*waiting, worker)) {
      record = waiting;
      lowest = standing;
    }
  }
  if (!record) return false;
  const Processor processor = supervisor_.device(worker.slot).processor;
  Flight flight{.pieces = {TakePiece(record, processor)},
                .bulk = !IsSmall(record->call.plan(), processor)};
  flight.on_kept_lane = flight.bulk && load.bulk >= CommonLanesOf(worker);
  const Call& call = record->call;
  const bool whole = flight.pieces[0].range.count == record->count();
  if (whole && !flight.bulk && record->may_merge) Merge(flight, processor);
  if (whole && call.is_pipeline() && call.current >= call.fetches &&
      call.injection == Injection::kNone) {
    const std::span supplied(call.steps.begin() + call.current, call.steps.end() - call.unsupplied);
    flight.later_steps = CountLaterSteps(supplied, processor, !flight.bulk);
    // Small steps lead large ones if a lane for those is free.
    if (!flight.bulk && load.bulk < CommonLanesOf(worker)) {
      const size_t with_large = CountLaterSteps(supplied, processor, false);
      flight.bulk = with_large > flight.later_steps;
      flight.later_steps = with_large;
    }
  }
  Launch(worker, std::move(flight));
  return true;
}

bool Scheduler::HasLaneFor(const CallRecord& record, const Usable& worker, const Load& load) const {
  const Plan& plan = record.call.plan();
  const Processor processor = supervisor_.device(worker.slot).processor;
  const Intake intake = record.process == 0 ? slots_[worker.slot].intake : Intake::kAll;
  if (intake == Intake::kNoNewCall ||
      (intake == Intake::kNoLongPiece && HasLongPieces(plan, processor))) {
    return false;
  }
  const int common = CommonLanesOf(worker);
  if (IsSmall(plan, processor)) return load.jobs <= common || load.jobs == load.bulk + load.kept;
  return load.bulk < common || (load.kept == 0 && DeservesKeptLane(record, worker));
}

bool Scheduler::WaitsForABuffer(const CallRecord& record, const Usable& worker) const {
  return !record.buffers.empty() && std::ranges::any_of(flights_, [&](const auto& entry) {
    const Flight& flight = entry.second;
    if (flight.process != worker.process || flight.pieces.empty()) return false;
    const CallRecord& running = *flight.pieces[0].record;
    return &running != &record && running.buffers.ClashesWith(record.buffers);
  });
}

// Behind its own kind a piece waits no longer than it takes, and the lane must not carry a tenant
// past its share.
bool Scheduler::DeservesKeptLane(const CallRecord& record, const Usable& worker) const {
  const Plan& plan = record.call.plan();
  const double standing = turns_.StandingOf(*record.call.account);
  bool has_its_turn = false;
  for (const auto& [id, flight] : flights_) {
    if (flight.process != worker.process || !flight.bulk) continue;
    const Call& running = flight.pieces[0].record->call;
    if (AreOfAKind(running.plan(), plan)) return false;
    has_its_turn |= standing <= turns_.StandingOf(*running.account);
  }
  return has_its_turn && !HasLongPieces(plan, supervisor_.device(worker.slot).processor);
}

void Scheduler::Merge(Flight& flight, Processor processor) {
  const Plan& first = flight.pieces[0].record->call.plan();
  Problem merged{first.problem.kind, Batch::Dense(first.problem.batch.count())};
  for (auto next = queue_.begin();
       next != queue_.end() && flight.pieces.size() < ipc::kMostPieces;) {
    CallRecord& other = **next;
    if (!other.may_merge || other.next != 0 || !other.Awaits(Route::kShared) ||
        other.call.plan().problem.kind != merged.kind || !IsSmall(other.call.plan(), processor)) {
      ++next;
      continue;
    }
    merged.batch.extents[0] += other.count();
    if (!FitsOneJob(first.cost, merged, processor)) return;
    other.next = other.count();
    flight.pieces.push_back({*next, {0, other.count()}});
    next = queue_.erase(next);
  }
}

// One call at a time, so that one that brings this worker down takes no other with it.
void Scheduler::DispatchRescue() {
  const int slot = supervisor_.rescue_slot();
  if (supervisor_.state(slot) == WorkerState::kQuarantined) GiveUpRescue();
  const std::optional<Usable> worker = supervisor_.usable(slot);
  if (!worker) return;
  const auto running = std::ranges::find_if(
      flights_, [&](const auto& entry) { return entry.second.process == worker->process; });
  const auto waiting = std::ranges::find_if(
      queue_, [](const RecordPtr& record) { return record->Awaits(Route::kRescue); });
  if (waiting == queue_.end()) return;
  const RecordPtr record = running != flights_.end() ? running->second.pieces[0].record : *waiting;
  while (record->Awaits(Route::kRescue) && LoadOf(worker->process).jobs < worker->lanes - 1) {
    Launch(*worker, {.pieces = {TakePiece(record, Processor::kCpu)}, .route = Route::kRescue});
  }
}

// The call goes to the back of the queue, so that calls take turns piece by piece.
Flight::PieceOfCall Scheduler::TakePiece(const RecordPtr& record, Processor processor) {
  const Plan& plan = record->call.plan();
  const bool replay = !record->lost.empty();
  const PieceRange open =
      replay ? record->lost.front() : PieceRange{record->next, record->count() - record->next};
  const int64_t count =
      CountPiece(plan, open.begin, open.count, PieceLimit(record->call.step(), processor));
  if (!replay) {
    record->next += count;
  } else if (count < open.count) {
    record->lost.front() = {open.begin + count, open.count - count};
  } else {
    record->lost.pop_front();
  }
  queue_.erase(std::ranges::find(queue_, record));
  if (record->has_work()) Enqueue(record);
  return {record, {open.begin, count}};
}

Checking Scheduler::ChooseChecking(const Flight& flight, const ipc::Job& job) {
  const bool asked = std::ranges::any_of(
      flight.pieces, [](const Flight::PieceOfCall& piece) { return piece.record->call.verify; });
  const bool corrupt = job.injection == Injection::kCorrupt;
  Kind kind = job.problem.kind;
  if (job.mix) kind.matrices = job.mix->Longest();
  return {check_policy_.Next(kind, asked),
          corrupt ? flight.pieces[0].record->call.corruption_seed : job.id};
}

void Scheduler::AddLaterSteps(const Flight& flight, const Usable& worker, ipc::Job& job,
                              JobMemory& memory) {
  CallRecord& record = *flight.pieces[0].record;
  job.later_steps.reserve(flight.later_steps);
  for (const PlacedStep& step :
       std::span(record.call.steps).subspan(record.call.current + 1, flight.later_steps)) {
    const Problem& problem = step.plan->problem;
    const Checking checking{check_policy_.Next(problem.kind, record.call.verify), ++last_job_id_};
    ipc::LaterStep& later = job.later_steps.emplace_back(
        ipc::JobHeader{.id = job.id, .problem = problem, .checking = checking});
    later.piece = Locate(step, {{problem, {}}}, later, memory);
    Bind(record, step, worker);
  }
}

void Scheduler::Launch(const Usable& worker, Flight flight) {
  flight.process = worker.process;
  flight.slot = worker.slot;
  flight.started = metered_;  // Its tenants pay from then on, so the device counts as busy too.
  ipc::Job job{{.id = ++last_job_id_, .on_host = flight.on_host}, {}};
  JobMemory memory;
  int64_t matrices = 0;
  Cost cost;

  for (const auto& [record, range] : flight.pieces) {
    Call& call = record->call;
    PlannedPiece piece = PieceOf(call.plan(), range.begin, range.count);
    job.problem = piece.problem;
    cost = piece.cost;
    if (CarriesInjection(*record)) job.injection = call.injection;
    if (!record->started) record->started = clock_();
    ++record->running_jobs;
    record->lost_its_device = false;
    matrices += range.count;
    Bind(*record, call.step(), worker);

    job.pieces.push_back(Locate(call.step(), piece, job, memory));
    job.mix = std::move(piece.mix);
  }
  if (flight.pieces.size() > 1) job.problem.batch = Batch::Dense(matrices);
  if (job.injection == Injection::kCorrupt) {
    flight.corrupted_once = flight.pieces[0].record->call.inject_once;
    job.injection_lasts = !flight.corrupted_once;
  }

  Duration allowance = kProbeAllowance;
  if (!flight.pieces.empty()) {
    job.checking = ChooseChecking(flight, job);
    AddLaterSteps(flight, worker, job, memory);
    const Plan& plan = flight.pieces[0].record->call.plan();
    const Processor processor = ProcessorFor(*flight.pieces[0].record, worker.slot);
    allowance = Allowance(cost, job.problem, processor, options_.job_timeout);
    flight.expected_long = flight.bulk && HasLongPieces(plan, processor);
  }
  if (job.injection == Injection::kHang) allowance = std::min(allowance, kInjectedHangAllowance);
  flight.deadline = flight.started + allowance;
  flights_.emplace(job.id, std::move(flight));
  host_.Send(worker.process, job, memory);
}

}  // namespace linalgd
