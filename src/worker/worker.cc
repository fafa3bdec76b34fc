#include "worker/worker.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/machine.h"
#include "base/text.h"
#include "ops/array_plans.h"
#include "worker/self_test.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// What a stray kernel would do to a finished tensor. Its slab is read-only, so this faults.
void Scribble(Lane& lane, std::byte* tensor) {
  Buffers buffers;
  buffers.on_device[kFirstOutput] = tensor - (reinterpret_cast<uintptr_t>(tensor) % kAlignment);
  buffers.stays[kFirstOutput] = true;
  lane.Run(PlanArange(1, DType::kInt32).problem, buffers, {});
}

// `operand` is the job's first, if that lies in a slab.
void Inject(Lane& lane, const ipc::Job& job, std::byte* operand) {
  const Injection injection = job.injection;
  if (NeedsGpu(injection) && !job.on_host) {
    if (injection == Injection::kIllegalAddress && operand != nullptr) Scribble(lane, operand);
    lane.Inject(injection);
  }
  if (injection == Injection::kCrash) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::abort();
  }
  if (injection == Injection::kHang) {
    while (true) pause();
  }
}

ipc::JobResult ResultOf(Trouble trouble) {
  if (trouble == Trouble::kBadIndex) return ipc::JobResult::kBadIndex;
  return trouble == Trouble::kOutOfMemory ? ipc::JobResult::kOutOfMemory : ipc::JobResult::kFailed;
}

// Adds the report of one step, which had these pieces.
void AddReport(const ipc::JobHeader& step, std::span<const ipc::JobPiece> pieces,
               const Report& report, ipc::Done& done) {
  done.fallbacks += static_cast<uint32_t>(report.fallbacks);
  done.used_cpu |= report.used_cpu;
  if (step.problem.kind.op == Op::kArray) return;  // It has no check.
  int64_t first = 0;
  for (size_t piece = 0; piece < pieces.size(); ++piece) {
    const auto next = std::ranges::lower_bound(report.unverified, first);
    first += pieces[piece].count;
    if (!report.checked_all || (next != report.unverified.end() && *next < first))
      done.verified.reset(piece);
  }
}

}  // namespace

void Worker::Serve(const BackendOptions& options, Duration heartbeat_interval) {
  std::thread([this, heartbeat_interval] { Beat(heartbeat_interval); }).detach();
  try {
    Start(options);
  } catch (const BackendError& error) {
    const bool judged = error.trouble() == Trouble::kBadHardware;
    Die(judged ? error.fault() : Fault::kStartFailed, error.what());
  } catch (const std::exception& error) {
    Die(Fault::kStartFailed, error.what());
  }
  ServeLane(*lanes_.front());
}

void Worker::Start(const BackendOptions& options) {
  backend_ = MakeBackend(options);
  const BackendInfo info = backend_->info();
  slab_driver_ = MakeSlabDriver();
  if (info.is_gpu) cpu_ = MakeCpuBackend({.threads = UsableCores()});
  while (std::ssize(lanes_) < info.lanes) lanes_.push_back(backend_->MakeLane());
  SelfTest(*lanes_.front(), Thoroughness::kFull);
  SampleMemory();
  // The other half is for the jobs' own tensors and workspace, and for the standby.
  cache_ = std::make_unique<DeviceCache>(*backend_, total_memory_ / 2);
  for (size_t lane = 1; lane < lanes_.size(); ++lane) {
    std::thread([this, lane] { ServeLane(*lanes_[lane]); }).detach();
  }
  Send(ipc::Heartbeat{total_memory_, used_memory_});
  Send(ipc::Ready{info.lanes, ipc::Text(info.model), ipc::Text(info.driver),
                  ipc::Text(info.libraries), slab_driver_ != nullptr});
}

void Worker::Beat(Duration interval) {
  while (true) {
    Send(ipc::Heartbeat{total_memory_, used_memory_});
    std::this_thread::sleep_for(interval);
  }
}

void Worker::ServeLane(Lane& lane) {
  const std::unique_ptr<Lane> cpu = cpu_ ? cpu_->MakeLane() : nullptr;
  Runner runner(*backend_, lane, cpu.get(), turns_, *cache_);
  while (true) {
    try {
      Answer(lane, runner, NextAssignment());
      if (Now() - sampled_.load() > 1s) SampleMemory();
    } catch (const BackendError& error) {
      if (error.fatal()) Die(error.fault(), error.what());
    } catch (const std::exception& error) {
      Die(Fault::kCrash, error.what());
    }
  }
}

void Worker::Answer(Lane& lane, Runner& runner, const Assignment& assignment) {
  ipc::Done done{.job = assignment.job.id};
  SlabTurns::Turn turn(slab_turns_);
  try {
    Execute(lane, runner, assignment, turn, done);
  } catch (const BackendError& error) {
    if (error.fatal()) Die(error.fault(), error.what());
    done.result = ResultOf(error.trouble());
    done.detail = ipc::Text(error.what());
  }
  turn.End([&] { Send(done); });
}

// The lane that has just answered polls, since its core's caches are warm.
Worker::Assignment Worker::NextAssignment() {
  if (const std::unique_lock polling(polling_, std::try_to_lock); polling) {
    for (const Time end = Now() + spin_; Now() < end;) {
      if (auto assignment = HasMail(0) ? ReadMail() : std::nullopt) return *std::move(assignment);
    }
  }
  const std::scoped_lock sleeping(sleeping_);
  while (true) {
    if (auto assignment = HasMail(-1) ? ReadMail() : std::nullopt) return *std::move(assignment);
  }
}

bool Worker::HasMail(int milliseconds) const {
  pollfd readable{socket_.descriptor(), POLLIN, 0};
  return poll(&readable, 1, milliseconds) > 0;
}

std::optional<Worker::Assignment> Worker::ReadMail() {
  const std::scoped_lock lock(reading_);
  while (HasMail(0)) {
    std::string_view packet;
    Descriptor file;
    if (socket_.Receive(packet, file) != ipc::Transfer::kDone) std::_Exit(0);
    auto message = ipc::DecodeToWorker(packet);
    if (!message) Die(Fault::kProtocol, "the server and the worker are from different builds");

    if (const auto* attach = std::get_if<ipc::Attach>(&*message)) {
      if (!file) Die(Fault::kProtocol, "a segment came without its descriptor");
      try {
        segments_[attach->segment] =
            std::make_shared<PinnedMemory>(*backend_, file.get(), attach->size, attach->read_only);
      } catch (const std::system_error&) {
        segments_[attach->segment] = nullptr;  // Only the jobs that name it fail.
      }
    } else if (const auto* slab = std::get_if<ipc::AttachSlab>(&*message)) {
      slabs_[slab->segment] = Attach(*slab, std::move(file));
    } else if (const auto* forget = std::get_if<ipc::Forget>(&*message)) {
      segments_.erase(forget->segment);
      slabs_.erase(forget->segment);
    } else if (const auto* drop = std::get_if<ipc::DropMirror>(&*message)) {
      cache_->Drop(drop->mirror);
    } else {
      return Assign(std::get<ipc::Job>(*std::move(message)));
    }
  }
  return std::nullopt;
}

Worker::Assignment Worker::Assign(ipc::Job job) const {
  Assignment assignment{std::move(job), {}, {}};
  const auto hold = [&](const ipc::JobPiece& piece) {
    for (const ipc::Location& at : piece.tensors) {
      if (const auto slab = slabs_.find(at.segment); slab != slabs_.end()) {
        assignment.slabs.insert(*slab);
      } else if (at.segment != 0) {
        assignment.segments.try_emplace(at.segment, segments_.at(at.segment));
      }
    }
  };
  std::ranges::for_each(assignment.job.pieces, hold);
  std::ranges::for_each(assignment.job.later_steps, hold, &ipc::LaterStep::piece);
  return assignment;
}

std::shared_ptr<Slab> Worker::Attach(const ipc::AttachSlab& attach, Descriptor file) {
  if (!attach.make && !file) Die(Fault::kProtocol, "a slab came without its descriptor");
  // The copies in the cache, and the workspace that is kept for later, give way to a tensor.
  for (int tries = 0; slab_driver_ && !file && tries < 2; ++tries) {
    try {
      if (tries > 0) {
        cache_->Shed();
        backend_->ReleaseCache();
      }
      file = slab_driver_->Make(attach.size);
      Send(ipc::SlabMade{attach.segment}, file.get());
    } catch (const BackendError& error) {
      if (error.fatal()) throw;
    }
  }
  if (slab_driver_ && file)
    return std::make_shared<Slab>(*slab_driver_, std::move(file), attach.size);
  Send(ipc::SlabLost{attach.segment});
  return nullptr;
}

Worker::Slabs Worker::ReachSlabs(const Assignment& assignment) const {
  Slabs written;
  for (const auto& [id, slab] : assignment.slabs) {
    if (!slab) throw BackendError(Trouble::kBadCall, "the device has no room for a slab");
    try {
      slab->Reach();
    } catch (const BackendError& error) {
      if (error.trouble() == Trouble::kBadCall) Send(ipc::SlabLost{id});
      throw;
    }
    const auto writes = [segment = id](const ipc::JobPiece& piece) {
      return std::ranges::count(std::span(piece.tensors).subspan(kFirstOutput), segment,
                                &ipc::Location::segment) > 0;
    };
    const ipc::Job& job = assignment.job;
    if (writes(job.pieces[0]) ||
        std::ranges::any_of(job.later_steps, writes, &ipc::LaterStep::piece))
      written.emplace(id, slab);
  }
  return written;
}

void Worker::Execute(Lane& lane, Runner& runner, const Assignment& assignment,
                     SlabTurns::Turn& turn, ipc::Done& done) {
  const ipc::Job& job = assignment.job;
  if (job.pieces.empty()) {
    Probe(lane);
    return;
  }
  for (const auto& [id, segment] : assignment.segments) {
    if (!segment) throw BackendError(Trouble::kOutOfMemory, "the worker cannot map the tensors");
  }
  Slabs written = ReachSlabs(assignment);
  Inject(lane, job, BuffersOf(job.pieces[0], assignment).on_device[0]);
  done.verified.set();

  if (job.pieces.size() > 1) {
    std::vector<PieceBuffers> pieces;
    for (const ipc::JobPiece& piece : job.pieces)
      pieces.push_back({piece.count, BuffersOf(piece, assignment)});
    AddReport(job, job.pieces, runner.RunMerged(job.problem, pieces, OrdersOf(job, 0)), done);
    return;
  }
  try {
    RunSteps(runner, assignment, std::move(written), turn, done);
  } catch (const BackendError& error) {
    if (!error.fatal()) runner.Wait();
    throw;
  }
}

void Worker::RunSteps(Runner& runner, const Assignment& assignment, Slabs unopened,
                      SlabTurns::Turn& turn, ipc::Done& done) {
  const ipc::Job& job = assignment.job;
  bool pinned = true;
  for (const auto& [id, segment] : assignment.segments) pinned &= segment->Pin();
  const auto run = [&](const ipc::JobHeader& step, const ipc::JobPiece& piece) {
    // As late as possible, so that the device has the earlier steps to work on meanwhile.
    for (const ipc::Location& at : piece.tensors) {
      if (const auto slab = unopened.extract(at.segment)) turn.Open(*slab.mapped());
    }
    Buffers buffers = BuffersOf(piece, assignment);
    buffers.pinned = pinned;
    if (job.mix) buffers.mix = &*job.mix;
    if (step.is_transfer) {
      runner.Transfer(step.problem, buffers);
      return;
    }
    Orders orders = OrdersOf(step, done.step);
    orders.may_lag = done.step < job.later_steps.size();
    AddReport(step, {&piece, 1}, runner.RunMirrored(step.problem, buffers, step.mirrors, orders),
              done);
  };
  run(job, job.pieces[0]);
  for (const ipc::LaterStep& step : job.later_steps) {
    ++done.step;
    run(step, step.piece);
  }
}

Buffers Worker::BuffersOf(const ipc::JobPiece& piece, const Assignment& assignment) {
  Buffers buffers;
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const auto [segment, offset] = piece.tensors.at(tensor);
    if (const auto slab = assignment.slabs.find(segment); slab != assignment.slabs.end()) {
      buffers.on_device.at(tensor) = slab->second->Reach() + offset;
      buffers.stays.at(tensor) = true;
    } else if (segment != 0) {
      buffers.tensors.at(tensor) = assignment.segments.at(segment)->bytes().data() + offset;
    }
  }
  return buffers;
}

Orders Worker::OrdersOf(const ipc::JobHeader& job, uint32_t step) {
  const bool corrupt = job.injection == Injection::kCorrupt;
  if (corrupt && job.injection_lasts) corrupt_ = true;
  return {.checking = job.checking,
          .has_guest = job.has_guest,
          .corrupt = corrupt,
          .stays_corrupt = corrupt && job.injection_lasts,
          .on_host = job.on_host,
          .on_recomputing = [this, id = job.id] { Send(ipc::Recomputing{id}); },
          .on_missed =
              [this, id = job.id, step](Blame blame, int64_t matrices) {
                Send(ipc::Missed{id, blame, static_cast<uint32_t>(matrices), step});
              }};
}

void Worker::Probe(Lane& lane) {
  try {
    SelfTest(lane, Thoroughness::kLight, corrupt_);
  } catch (const BackendError& error) {
    // Another user of the device may have its memory, which says nothing against it.
    if (error.trouble() == Trouble::kBadCall) Die(Fault::kSelfTest, error.what());
    throw;
  }
  backend_->ReleaseCache();
}

void Worker::SampleMemory() {
  sampled_ = Now();
  const MemoryUse use = backend_->memory_use();
  total_memory_ = use.total;
  used_memory_ = use.used;
}

void Worker::Send(const ipc::ToServer& message, int passed) const {
  if (socket_.Send(ipc::Encode(message), passed) != ipc::Transfer::kDone) std::_Exit(0);
}

// No destructor runs: after a sticky error they would only fail or hang.
void Worker::Die(Fault fault, std::string_view detail) const {
  Send(ipc::Faulted{fault, ipc::Text(detail)});
  std::_Exit(1);
}

}  // namespace linalgd
