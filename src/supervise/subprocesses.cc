#include "supervise/subprocesses.h"

#include <algorithm>

#include "base/text.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// How often we look for what no descriptor announces, and how often while a process is dying.
constexpr Duration kRoundInterval = 25ms;
constexpr Duration kReapInterval = 1ms;

// So that one worker cannot keep us from the others.
constexpr int kMostMessagesAtOnce = 256;

ipc::ToWorker AttachmentOf(const Segment& segment) {
  if (segment.on_device())
    return ipc::AttachSlab{segment.id(), segment.size(), segment.descriptor() < 0};
  return ipc::Attach{segment.id(), segment.size(), segment.use() == Use::kInput};
}

}  // namespace

std::filesystem::path WorkerProgram(const std::filesystem::path& folder, Processor processor) {
  return folder / (processor == Processor::kGpu ? "linalgd-cuda-worker" : "linalgd-cpu-worker");
}

int Subprocesses::Spawn(ProcessId process, const DeviceSpec& device) {
  auto [ours, theirs] = ipc::Socket::MakePair();
  const auto interval = std::chrono::ceil<std::chrono::milliseconds>(heartbeat_interval_);
  std::vector<std::string> arguments = {"--socket-fd",    Cat(Child::kPassedDescriptor),
                                        "--heartbeat-ms", Cat(interval.count()),
                                        "--threads",      Cat(device.threads)};
  // A CPU worker has better uses for its cores.
  if (device.processor == Processor::kGpu)
    arguments.insert(arguments.end(), {"--spin-us", Cat(spin_ / 1us)});
  if (!device.uuid.empty()) arguments.insert(arguments.end(), {"--uuid", device.uuid});
  // OpenBLAS would otherwise start a thread for each core of the machine as it loads.
  auto child =
      std::make_unique<Child>(WorkerProgram(folder_, device.processor), std::move(arguments),
                              std::vector<std::string>{"OPENBLAS_NUM_THREADS=1"}, theirs.get(),
                              [this, device](std::string_view line) { listener_(device, line); });
  const int pid = child->pid();
  links_.emplace(process,
                 Link{{std::move(ours), ipc::Socket::Mode::kNonBlocking}, std::move(child)});
  return pid;
}

void Subprocesses::Send(ProcessId process, const ipc::Job& job, const JobMemory& memory) {
  Link& link = links_.at(process);
  bool has_new_passing = false;
  for (const auto& mirror : memory.mirrors) {
    const bool is_new =
        (mirror->stays ? link.passing : link.mirrored).try_emplace(mirror->id, mirror).second;
    has_new_passing |= is_new && mirror->stays;
  }
  for (const auto& segment : memory.segments) {
    if (!link.attached.try_emplace(segment->id(), segment).second) continue;
    ForgetDropped();  // First, so that the memory in use stays within the budget.
    link.outbox.push_back({ipc::Encode(AttachmentOf(*segment)), segment});
  }
  link.outbox.push_back({ipc::Encode(ipc::ToWorker(job)), nullptr});
  Flush(link);
  if (has_new_passing) ForgetPassed();  // The job need not wait for this.
}

void Subprocesses::Flush(Link& link) {
  while (!link.outbox.empty()) {
    const Letter& letter = link.outbox.front();
    const int passed = letter.segment ? letter.segment->descriptor() : -1;
    // After any failure it is tried again. If the worker has gone, reading will show that.
    if (link.socket.Send(letter.packet, passed) != ipc::Transfer::kDone) return;
    link.outbox.pop_front();
  }
}

template <class Message, class Known>
void Subprocesses::TellOfDropped(Link& link, Known& known) {
  std::erase_if(known, [&](const auto& entry) {
    if (!entry.second.expired()) return false;
    link.outbox.push_back({ipc::Encode(ipc::ToWorker(Message{entry.first})), nullptr});
    return true;
  });
  Flush(link);
}

void Subprocesses::ForgetDropped() {
  for (auto& [process, link] : links_) {
    TellOfDropped<ipc::Forget>(link, link.attached);
    TellOfDropped<ipc::DropMirror>(link, link.mirrored);
  }
  ForgetPassed();
}

void Subprocesses::ForgetPassed() {
  for (auto& [process, link] : links_) TellOfDropped<ipc::DropMirror>(link, link.passing);
}

bool Subprocesses::HasPassing() const {
  return std::ranges::any_of(links_, [](const auto& link) { return !link.second.passing.empty(); });
}

void Subprocesses::Kill(ProcessId process) {
  Link& link = links_.at(process);
  link.killed = true;
  link.child->Kill();
}

void Subprocesses::KillAll() {
  for (auto& [process, link] : links_) link.child->Kill();
  links_.clear();
}

std::vector<pollfd> Subprocesses::Watched() const {
  std::vector<pollfd> watched;
  for (const auto& [process, link] : links_) {
    watched.push_back({link.connected ? link.socket.descriptor() : -1, POLLIN, 0});
    watched.push_back({link.child->output_descriptor(), POLLIN, 0});
  }
  return watched;
}

Duration Subprocesses::poll_interval() const {
  const bool urgent = std::ranges::any_of(links_, [](const auto& entry) {
    return entry.second.killed || !entry.second.outbox.empty();
  });
  return urgent ? kReapInterval : kRoundInterval;
}

void Subprocesses::Deliver(const std::vector<pollfd>& polled, Supervisor& supervisor,
                           const JobListeners& jobs) {
  const auto stirred = [&](int descriptor) {
    return std::ranges::any_of(polled, [&](pollfd p) { return p.fd == descriptor && p.revents; });
  };
  const bool round = Now() >= next_round_;
  if (round) {
    next_round_ = Now() + kRoundInterval;
    ForgetDropped();
  }
  for (auto entry = links_.begin(); entry != links_.end();) {
    auto& [process, link] = *entry;
    if (stirred(link.child->output_descriptor())) link.child->ReadOutput();
    if (stirred(link.socket.descriptor())) Read(process, link, supervisor, jobs);
    Flush(link);
    const std::optional<Exit> exit = round || link.killed ? link.child->Reap() : std::nullopt;
    if (exit) {
      Read(process, link, supervisor, jobs);  // Its last words name the cause.
      supervisor.OnExit(process, *exit);
      entry = links_.erase(entry);
    } else {
      if (link.child->stopped()) supervisor.OnStopped(process);
      ++entry;
    }
  }
}

// A descriptor is also missing if the server had no room for another.
void Subprocesses::NoteSlab(const Link& link, ipc::SegmentId id, Descriptor made) {
  const auto found = link.attached.find(id);
  const auto segment = found == link.attached.end() ? nullptr : found->second.lock();
  if (!segment || !segment->on_device()) return;
  if (made && segment->descriptor() < 0) {
    segment->Hold(std::move(made));
  } else {
    segment->Lose();
  }
}

void Subprocesses::Read(ProcessId process, Link& link, Supervisor& supervisor,
                        const JobListeners& jobs) {
  for (int count = 0; link.connected && count < kMostMessagesAtOnce; ++count) {
    std::string_view packet;
    Descriptor file;
    const ipc::Transfer transfer = link.socket.Receive(packet, file);
    if (transfer == ipc::Transfer::kWouldBlock) return;
    if (transfer == ipc::Transfer::kClosed) {
      link.connected = false;
      supervisor.OnDisconnect(process);
      return;
    }
    const std::optional<ipc::ToServer> message = ipc::DecodeToServer(packet);
    if (!message) {
      supervisor.Condemn(process, Fault::kProtocol, "it sent a message that makes no sense");
    } else if (const auto* finished = std::get_if<ipc::Done>(&*message)) {
      jobs.done(process, *finished);
    } else if (const auto* recomputing = std::get_if<ipc::Recomputing>(&*message)) {
      jobs.recomputing(process, *recomputing);
    } else if (const auto* missed = std::get_if<ipc::Missed>(&*message)) {
      jobs.missed(process, *missed);
    } else if (const auto* made = std::get_if<ipc::SlabMade>(&*message)) {
      NoteSlab(link, made->segment, std::move(file));
    } else if (const auto* lost = std::get_if<ipc::SlabLost>(&*message)) {
      NoteSlab(link, lost->segment, {});
    } else if (const auto* heartbeat = std::get_if<ipc::Heartbeat>(&*message)) {
      supervisor.OnHeartbeat(process, *heartbeat);
    } else if (const auto* ready = std::get_if<ipc::Ready>(&*message)) {
      supervisor.OnReady(process, *ready);
    } else {
      const auto& faulted = std::get<ipc::Faulted>(*message);
      supervisor.Condemn(process, faulted.fault, faulted.detail.str());
    }
  }
}

}  // namespace linalgd
