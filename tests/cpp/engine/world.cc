#include "tests/cpp/engine/world.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "ops/operation.h"
#include "tests/cpp/engine/reserving.h"

namespace linalgd::test {
namespace {

constexpr double kFlopsOfAStep = 1.5e10;

std::vector<DeviceSpec> Specs(const std::vector<FakeDevice>& devices) {
  std::vector<DeviceSpec> specs;
  std::transform(devices.begin(), devices.end() - 1, std::back_inserter(specs),
                 [](const FakeDevice& device) { return device.spec; });
  return specs;
}

std::vector<FakeDevice> WithRescue(std::vector<FakeDevice> devices) {
  devices.push_back({.spec = {.name = "cpu"}});
  return devices;
}

Placement InClientsBuffer(int64_t bytes) {
  Descriptor file(CheckSystem(memfd_create("test", MFD_ALLOW_SEALING), "memfd_create"));
  CheckSystem(ftruncate(file.get(), bytes), "ftruncate");
  CheckSystem(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), "fcntl");
  return {std::make_shared<Region>(Region{std::make_shared<Segment>(std::move(file)), 0, bytes})};
}

}  // namespace

FakeDevice Gpu(int index) {
  return {.spec = {Cat("cuda:", index), Processor::kGpu, Cat("GPU-", index)}};
}

PlacedStep InverseStep(Arena& arena, int64_t count, int64_t order) {
  PlacedStep step{std::make_shared<Plan>(
      MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {count, order, order}}}}, {}))};
  Layout layout;
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    layout.Add(tensor < kFirstOutput ? Use::kInput : Use::kOutput,
               step.plan->problem.BytesOf(tensor));
  }
  const auto reservation = Reserve(arena, {layout.input_bytes(), layout.output_bytes()});
  std::ranges::copy(layout.Place(reservation.value_or(Reservation())), step.tensors.begin());
  return step;
}

bool FakeCall::IsRight() const {
  const auto* output = reinterpret_cast<const double*>(tensors[kFirstOutput].data());
  return std::equal(input.begin(), input.end(), output, [](double a, double b) { return a == -b; });
}

std::string FakeCall::Verdict() const {
  if (!outcome) return "PENDING";
  if (outcome->error) return std::string(Name(outcome->error->reason()));
  return IsRight() ? "OK" : "WRONG";
}

World::World(std::vector<FakeDevice> fakes, const SupervisorOptions& options,
             const SchedulerOptions& scheduling)
    : devices(WithRescue(std::move(fakes))),
      supervisor(
          Specs(devices), devices.back().spec, options, *this, [this] { return now; },
          [this](const WorkerStatus& worker) { states.push_back(worker.state); }),
      scheduler(scheduling, supervisor, *this, *this, [this] { return now += per_reading; }) {}

std::shared_ptr<FakeCall> World::Submit(const CallOptions& options,
                                        std::shared_ptr<Mirror> mirror) {
  std::vector<PlacedStep> steps = {InverseStep(*arena, options.count, options.order)};
  if (options.guest) steps[0].tensors[0] = InClientsBuffer(steps[0].plan->problem.BytesOf(0));
  steps[0].tensors[0].mirror = std::move(mirror);
  if (options.reads != nullptr) steps[0].tensors[1].region = *options.reads;
  if (options.writes != nullptr) steps[0].tensors[kFirstOutput + 1].region = *options.writes;
  while (std::ssize(steps) < options.steps) {
    Placement& between = steps.back().tensors[kFirstOutput];
    between.mirror = std::make_shared<Mirror>(steps[0].plan->problem.BytesOf(0), true);
    PlacedStep next = InverseStep(*arena, options.count, options.order);
    next.tensors[0] = between;
    steps.push_back(std::move(next));
  }
  for (int number = 0; number < options.steps; ++number) {
    Plan plan = *steps[number].plan;
    if (options.converts && number == 0) plan.problem.kind.op = Op::kArray;
    if (options.steps > 1 && !options.tiny_steps)
      plan.cost.factor_flops += kFlopsOfAStep / options.count;
    if (options.flops > 0) plan.cost = {.factor_flops = options.flops};
    if (options.later_flops > 0 && number > 0) plan.cost = {.factor_flops = options.later_flops};
    steps[number].plan = std::make_shared<Plan>(plan);
    steps[number].number = number;
  }
  auto call = std::make_shared<FakeCall>();
  call->operand = steps[0].tensors[0];
  call->tensors = steps.back().tensors;
  call->input.resize(steps[0].plan->tensors[0].elements());
  std::iota(call->input.begin(), call->input.end(), next_number_);
  next_number_ += static_cast<double>(call->input.size());
  if (options.marker != 0) call->input[0] = options.marker;
  std::ranges::copy(call->input, reinterpret_cast<double*>(steps[0].tensors[0].data()));
  const RecordPtr record =
      scheduler.MakeRecord({.steps = std::move(steps),
                            .unsupplied = options.unsupplied,
                            .account = options.account != nullptr ? *options.account : nullptr,
                            .request_id = "test",
                            .group = options.group,
                            .deadline = now + options.timeout,
                            .verify = options.verify,
                            .injection = options.injection,
                            .inject_once = options.once,
                            .corruption_seed = options.seed,
                            .finish = [this, call](Outcome outcome) {
                              call->outcome = std::move(outcome);
                              call->finished = now;
                            }});
  call->id = record->id;
  scheduler.Submit({&record, 1});
  return call;
}

void World::Pass(Duration duration) {
  const Time end = now + duration;
  Until([&] { return now >= end; }, duration);
}

bool World::Until(const std::function<bool()>& condition, Duration limit) {
  const Time end = now + limit;
  while (!condition()) {
    if (now >= end) return false;
    const bool busy = std::ranges::any_of(processes_, [&](const auto& entry) {
      return !entry.second.jobs.empty() &&
             std::chrono::abs(now - entry.second.jobs.back().due) < 1s;
    });
    now += std::min<Duration>(busy ? 1ms : 50ms, end - now);
    for (auto entry = processes_.begin(); entry != processes_.end();) {
      auto& [id, process] = *entry;
      if (process.ends_at && now >= *process.ends_at && process.device->killable) {
        // Its last act is a late copy of rubbish into the outputs of its jobs.
        for (const auto& [job, due, recomputing] : process.jobs) {
          for (const auto& piece : job.pieces)
            std::ranges::fill(Numbers(process, job, piece, kFirstOutput), 0);
        }
        supervisor.OnExit(id, process.exit);
        entry = processes_.erase(entry);
      } else {
        if (!process.ends_at && !process.stopped) Advance(id, process);
        ++entry;
      }
    }
    scheduler.Advance();
  }
  return true;
}

std::string World::Await(const FakeCall& call) {
  Until([&] { return call.outcome.has_value(); });
  return call.Verdict();
}

void World::Advance(ProcessId id, Process& process) {
  supervisor.OnHeartbeat(id, {});
  if (!process.ready && now >= process.ready_at) {
    process.ready = true;
    if (process.device->starts && !process.locked_out) {
      supervisor.OnReady(id, {.lanes = kLanes});
    } else {
      supervisor.Condemn(id, Fault::kStartFailed, "no handle");
    }
  }
  for (auto running = process.jobs.begin(); running != process.jobs.end();) {
    const bool ended = !process.ends_at && now >= running->due && Execute(id, process, *running);
    running = ended ? process.jobs.erase(running) : running + 1;
  }
}

bool World::Execute(ProcessId id, Process& process, Running& running) {
  const ipc::Job& job = running.job;
  const FakeDevice& device = *process.device;
  const bool gpu = device.spec.processor == Processor::kGpu;
  const auto holds = [&](double marker) {
    return std::ranges::any_of(
        job.pieces, [&](auto& piece) { return Numbers(process, job, piece, 0)[0] == marker; });
  };
  std::optional<Fault> fault = job.pieces.empty() ? std::nullopt : device.fails_jobs;
  if (job.pieces.empty() && !device.passes_probes) fault = Fault::kSelfTest;
  if (gpu && (holds(kFaultsGpus) || NeedsGpu(job.injection))) fault = Fault::kIllegalAddress;
  if (holds(kFaultsAll) || job.injection == Injection::kCrash) fault = Fault::kCrash;
  if (fault) supervisor.Condemn(id, *fault, "a fake fault");
  if (fault || job.injection == Injection::kHang || (gpu && holds(kHangsGpus))) return false;

  ipc::Done done{.job = job.id,
                 .result = holds(kTooLarge) ? ipc::JobResult::kOutOfMemory : ipc::JobResult::kOk,
                 .fallbacks = holds(kFallsBack) ? 1U : 0U};
  if (!Check(id, process, running, done)) return false;
  const auto compute = [&](const ipc::JobHeader& step, const ipc::JobPiece& piece) {
    std::ranges::transform(Numbers(process, step, piece, 0),
                           Numbers(process, step, piece, kFirstOutput).begin(), std::negate<>());
  };
  for (const ipc::JobPiece& piece : job.pieces) compute(job, piece);
  for (const ipc::LaterStep& step : job.later_steps) {
    ++done.step;
    if (Numbers(process, step, step.piece, 0)[0] == kTooLarge) {
      done.result = ipc::JobResult::kOutOfMemory;
      break;
    }
    compute(step, step.piece);
    if (step.checking.coverage != Coverage::kAll) done.verified.reset();
  }
  scheduler.OnDone(id, done);
  return true;
}

bool World::Check(ProcessId id, Process& process, Running& running, ipc::Done& done) {
  const ipc::Job& job = running.job;
  done.verified[0] = job.problem.kind.op == Op::kArray;
  if (job.checking.coverage != Coverage::kAll || done.verified[0]) return true;
  if (job.injection == Injection::kCorrupt || process.device->miscomputes) {
    scheduler.OnMissed(id, {job.id, Blame::kDevice, 1});
    if (job.injection_lasts) supervisor.Condemn(id, Fault::kSelfTest, "a wrong answer");
    if (process.ends_at) return false;
  }
  for (size_t piece = 0; piece < job.pieces.size(); ++piece) {
    const double marker = Numbers(process, job, job.pieces[piece], 0)[0];
    done.verified[piece] = marker != kUnstable;
    if (marker == kUnstable) scheduler.OnMissed(id, {job.id, Blame::kMethod, 1});
    done.used_cpu |= marker == kNeedsCpu;
  }
  if (!done.used_cpu || std::exchange(running.recomputing, true)) return true;
  scheduler.OnRecomputing(id, {job.id});
  running.due = now + kRecomputeTime;
  return false;
}

std::span<double> World::Numbers(Process& process, const ipc::JobHeader& job,
                                 const ipc::JobPiece& piece, int tensor) const {
  const auto [segment, offset] = piece.tensors.at(tensor);
  const MatrixSpec& matrix = job.problem.kind.matrices.at(tensor);
  const auto count = static_cast<size_t>(piece.count * matrix.rows * matrix.cols);
  if (const ipc::Mirrored& copy = job.mirrors.at(tensor); copy.stays) {
    std::vector<double>& numbers = process.device_memory[copy.mirror];
    numbers.resize(copy.bytes / sizeof(double));
    return std::span(numbers).subspan(copy.offset / sizeof(double), count);
  }
  return {reinterpret_cast<double*>(segments_.at(segment)->data() + offset), count};
}

void World::KillWorker(int slot) {
  if (const ProcessId id = supervisor.serving(slot)) supervisor.OnDisconnect(id);
}

void World::StopWorker(int slot) {
  if (const ProcessId id = supervisor.serving(slot)) Stop(id);
}

void World::Stop(ProcessId id) {
  processes_.at(id).stopped = true;
  supervisor.OnStopped(id);
}

int World::Spawn(ProcessId id, const DeviceSpec& spec) {
  const auto device =
      std::ranges::find_if(devices, [&](auto& d) { return d.spec.name == spec.name; });
  const auto is_rival = [&](const auto& entry) { return entry.second.device == &*device; };
  const bool locked_out = spec.exclusive && std::ranges::any_of(processes_, is_rival);
  processes_[id] = {.device = &*device, .ready_at = now + kStartTime, .locked_out = locked_out};
  return static_cast<int>(1000 + id);
}

void World::Send(ProcessId id, const ipc::Job& job, const JobMemory& memory) {
  for (const auto& segment : memory.segments) segments_[segment->id()] = segment;
  Process& process = processes_.at(id);
  const bool slow =
      !job.pieces.empty() && Numbers(process, job, job.pieces[0], 0)[0] == kTakesAMinute;
  process.jobs.push_back({job, now + (slow ? 1min : kJobTime)});
  if (job.pieces.empty()) return;
  jobs.push_back(job);
  last_to_get_a_job = id;
}

void World::Kill(ProcessId id) {
  Process& process = processes_.at(id);
  process.ends_at = now + kReapTime;
  process.exit = {.signal = SIGKILL};
}

void World::WorkerFaulted(const Loss& loss, std::span<const Call* const> /*calls*/) {
  faults.push_back(loss.fault.value_or(Fault::kProtocol));
}

void World::AnswersMissed(int /*slot*/, Blame blame, int64_t /*matrices*/, const Plan& /*plan*/,
                          std::span<const Call* const> /*calls*/) {
  misses.push_back(blame);
}

void World::Rescuing(const Call& /*call*/, RescueCause cause) { rescues.push_back(cause); }

void World::Recovered(Duration duration) { recoveries.push_back(duration); }

}  // namespace linalgd::test
