#include "supervise/supervisor.h"

#include <algorithm>

#include "base/text.h"
#include "supervise/exits.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

constexpr int kStartsBeforeQuarantine = 3;
constexpr Duration kRestartDelay = 100ms;  // Times the number of failed starts.
constexpr Duration kFirstBackoff = 1s;
constexpr Duration kLongestBackoff = 60s;
constexpr size_t kStrikesBeforeQuarantine = 3;
// How long strikes, and an earlier quarantine, are held against a device.
constexpr Duration kMemory = 10min;

Duration Doubled(Duration backoff) {
  return std::clamp(2 * backoff, kFirstBackoff, kLongestBackoff);
}

}  // namespace

Supervisor::Supervisor(const std::vector<DeviceSpec>& devices, const DeviceSpec& rescue,
                       const SupervisorOptions& options, ProcessHost& host, Clock clock,
                       StateListener listener)
    : options_(options),
      host_(host),
      clock_(std::move(clock)),
      listener_(std::move(listener)),
      last_tick_(clock_()) {
  const auto add = [&](const DeviceSpec& device, bool wanted) {
    const int slot = static_cast<int>(slots_.size());
    slots_.push_back({.status = {.slot = slot, .device = device}, .wanted = wanted});
  };
  for (const DeviceSpec& device : devices) add(device, true);
  add(rescue, false);
}

void Supervisor::Tick() {
  const Time now = clock_();
  // If the server itself stood still, its workers had no chance to be heard.
  const bool was_paused = now - last_tick_ > options_.heartbeat_timeout / 2;
  last_tick_ = now;
  for (auto& [id, process] : processes_) {
    if (was_paused && process.heard) process.heard = now;
    Watch(id, process);
  }
  for (int slot = 0; slot < std::ssize(slots_); ++slot) Replenish(slot);
}

void Supervisor::Watch(ProcessId id, Process& process) {
  const Time now = last_tick_;
  if (process.loss) {
    if (process.unkillable || now - process.loss->since < options_.kill_timeout) return;
    process.unkillable = process.excused = true;
    Loss loss = *process.loss;
    loss.fault = Fault::kUnkillable;
    loss.detail = Cat("process ", process.pid, " has outlived SIGKILL by ",
                      ToSeconds(options_.kill_timeout), " s, so it is stuck in the driver");
    Conclude(process, loss);
  } else if (process.heard && now - *process.heard > options_.heartbeat_timeout) {
    Remove(id, Fault::kUnresponsive,
           Cat("no heartbeat for ", ToSeconds(options_.heartbeat_timeout), " s"));
  } else if (process.lanes == 0 && now - process.spawned > options_.start_timeout) {
    Remove(id, Fault::kStartFailed,
           Cat("not ready after ", ToSeconds(options_.start_timeout), " s"));
  }
}

void Supervisor::Replenish(int index) {
  Slot& slot = slots_[index];
  if (!slot.wanted || slot.drained) return;
  bool dying = false;
  for (const auto& [id, process] : processes_) {
    if (process.slot != index || !process.loss) continue;
    // A failed start sets the time of the next one when it is reaped. A stuck process would only
    // be joined by more.
    if (process.unkillable || (process.lanes == 0 && !process.excused)) return;
    dying = true;
  }
  const bool exclusive = device(index).exclusive;
  if (exclusive && dying) return;
  if (slot.serving == 0 && last_tick_ >= slot.start_at) slot.serving = Spawn(index, true);
  // A standby waits for the device memory of a dying process.
  if ((options_.standby || slot.standby_asked) && !exclusive && index != rescue_slot() &&
      IsReady(slot.serving) && slot.standby == 0 && !dying && last_tick_ >= slot.standby_at) {
    slot.standby = Spawn(index, false);
  }
  UpdateState(index);
}

ProcessId Supervisor::Spawn(int slot, bool serving) {
  const ProcessId id = ++last_id_;
  Process process{.slot = slot, .spawned = clock_()};
  slots_[slot].start_is_planned = false;
  try {
    process.pid = host_.Spawn(id, device(slot));
  } catch (const std::exception& error) {
    Conclude(process, {id, slot, 0, clock_(), serving, true, Fault::kStartFailed, error.what()});
    return 0;
  }
  processes_.emplace(id, process);
  return id;
}

void Supervisor::OnReady(ProcessId id, const ipc::Ready& ready) {
  Process& process = processes_.at(id);
  if (process.loss) return;
  process.lanes = ready.lanes;
  process.heard = clock_();
  Slot& slot = slots_[process.slot];
  slot.status.device.model = ready.model.str();
  slot.status.driver = ready.driver.str();
  slot.status.libraries = ready.libraries.str();
  slot.status.has_slabs = ready.has_slabs;
  slot.failed_starts = 0;
  if (id == slot.standby) slot.standby_backoff = {};
  slot.quarantined = false;
  UpdateState(process.slot);
}

void Supervisor::OnHeartbeat(ProcessId id, const ipc::Heartbeat& heartbeat) {
  Process& process = processes_.at(id);
  process.heard = clock_();
  Slot& slot = slots_[process.slot];
  if (id != slot.serving) return;
  slot.status.total_memory = heartbeat.total_memory;
  slot.status.used_memory = heartbeat.used_memory;
}

void Supervisor::OnStopped(ProcessId id) {
  std::optional<Time>& heard = processes_.at(id).heard;
  if (!heard) heard = clock_();
}

void Supervisor::OnDisconnect(ProcessId id) { Remove(id, std::nullopt, ""); }

void Supervisor::Condemn(ProcessId id, Fault fault, const std::string& detail) {
  Remove(id, fault, detail);
}

// NOLINTBEGIN(misc-no-recursion): Retire() removes without a fault, which quarantines nothing.
void Supervisor::Remove(ProcessId id, std::optional<Fault> fault, const std::string& detail) {
  Process& process = processes_.at(id);
  if (process.loss) return;
  Slot& slot = slots_[process.slot];
  const bool was_serving = id == slot.serving;
  process.loss = Loss{id, process.slot, process.pid, clock_(), was_serving, false, fault, detail};
  losses_.push_back(*process.loss);
  host_.Kill(id);

  const bool took_jobs = process.lent || (was_serving && process.lanes > 0);
  if (took_jobs && !process.excused) ++slot.status.restarts;
  if (!was_serving) {
    slot.standby = 0;
  } else {
    slot.serving = IsLent(slot.standby) ? 0 : std::exchange(slot.standby, 0);
  }
  // Before the standby takes a job on a card that gives wrong answers.
  if (fault == Fault::kHardware || (fault == Fault::kSelfTest && process.lanes > 0)) {
    QuarantineDevice(process.slot, detail);
  }
  UpdateState(process.slot);
}

void Supervisor::Retire(ProcessId id) {
  if (id == 0) return;
  processes_.at(id).excused = true;
  Remove(id, std::nullopt, "");
}

void Supervisor::OnExit(ProcessId id, const Exit& exit) {
  OnDisconnect(id);
  const Process process = std::move(processes_.extract(id).mapped());
  Loss loss = process.loss.value_or(Loss());
  if (process.excused) {
    loss.fault.reset();
  } else if (!loss.fault) {
    const Fault own = process.lanes > 0 ? Fault::kCrash : Fault::kStartFailed;
    loss.fault = CameFromOutside(exit) ? Fault::kKilled : own;
    loss.detail = Describe(exit);
  }
  Conclude(process, loss);
}

void Supervisor::Conclude(const Process& process, Loss loss) {
  loss.ended = true;
  losses_.push_back(loss);
  if (!loss.fault) return;
  Slot& slot = slots_[loss.slot];
  const Fault fault = *loss.fault;
  slot.status.last_error = Cat(Name(fault), ": ", loss.detail);

  const Time now = clock_();
  const bool from_outside = fault == Fault::kKilled || fault == Fault::kUnresponsive;
  if (fault == Fault::kUnkillable) {
    QuarantineDevice(loss.slot, slot.status.last_error);
  } else if (!loss.was_serving) {
    slot.standby_failed = process.lanes == 0 && !from_outside;
    if (!from_outside && !process.lent) slot.standby_backoff = Doubled(slot.standby_backoff);
    slot.standby_at = now + std::max(slot.standby_backoff, kRestartDelay);
  } else if (process.lanes == 0 && fault != Fault::kHardware) {
    if (!from_outside) ++slot.failed_starts;
    slot.start_at = now + std::max(slot.failed_starts, 1) * kRestartDelay;
    if (!from_outside && (slot.quarantined || slot.failed_starts >= kStartsBeforeQuarantine)) {
      Quarantine(loss.slot);
    }
  }
  UpdateState(loss.slot);
}

void Supervisor::Quarantine(int index) {
  Slot& slot = slots_[index];
  const Time now = clock_();
  slot.backoff = now - slot.last_quarantined > kMemory ? kFirstBackoff : Doubled(slot.backoff);
  slot.last_quarantined = now;
  slot.start_at = now + slot.backoff;
  if (!std::exchange(slot.quarantined, true)) ++slot.status.quarantines;
  slot.strikes.clear();
  Retire(slot.standby);
  Retire(slot.serving);
  UpdateState(index);
}

void Supervisor::QuarantineDevice(int culprit, const std::string& why) {
  const std::string& uuid = device(culprit).uuid;
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    if (slot != culprit && (uuid.empty() || device(slot).uuid != uuid)) continue;
    slots_[slot].status.last_error = why;
    Quarantine(slot);
  }
}
// NOLINTEND(misc-no-recursion)

void Supervisor::Strike(int slot, const std::string& offence) {
  if (slots_[slot].quarantined) return;
  std::deque<Time>& strikes = slots_[slot].strikes;
  strikes.push_back(clock_());
  while (strikes.back() - strikes.front() > kMemory) strikes.pop_front();
  if (strikes.size() < kStrikesBeforeQuarantine) return;
  QuarantineDevice(slot, Cat("it was to blame ", strikes.size(), " times in ", kMemory / 1min,
                             " minutes; last, ", offence));
}

bool Supervisor::Drain(const std::string& device) { return Administer(device, true); }

bool Supervisor::Resume(const std::string& device) { return Administer(device, false); }

bool Supervisor::Administer(const std::string& name, bool drained) {
  bool found = false;
  for (int index = 0; index < rescue_slot(); ++index) {
    if (!device(index).IsCalled(name)) continue;
    found = true;
    Slot& slot = slots_[index];
    slot.drained = drained;
    if (drained) {
      if (!IsLent(slot.standby)) Retire(slot.standby);
    } else {
      slot.quarantined = false;
      slot.failed_starts = 0;
      slot.start_at = slot.standby_at = {};
      slot.backoff = {};
    }
    UpdateState(index);
  }
  return found;
}

void Supervisor::WantRescue(bool wanted) { slots_.back().wanted = wanted; }

void Supervisor::Release(int slot) { Retire(slots_.at(slot).serving); }

void Supervisor::Replace(ProcessId id) {
  Slot& slot = slots_[processes_.at(id).slot];
  slot.start_is_planned = id == slot.serving && (slot.standby == 0 || IsLent(slot.standby));
  Retire(id);
}

bool Supervisor::AskForStandby(int index) {
  if (device(index).exclusive) return false;
  Slot& slot = slots_.at(index);
  slot.standby_asked = true;
  return !slot.standby_failed || clock_() >= slot.standby_at;
}

std::optional<Usable> Supervisor::LendStandby(int slot) {
  const ProcessId id = standby(slot);
  if (!IsReady(id) || !InService(state(slot))) return std::nullopt;
  processes_.at(id).lent = true;
  return Usable{id, slot, processes_.at(id).lanes};
}

std::optional<int> Supervisor::LenderOf(ProcessId id) const {
  if (!IsLive(id) || !IsLent(id)) return std::nullopt;
  const int slot = processes_.at(id).slot;
  return InService(state(slot)) ? std::optional(slot) : std::nullopt;
}

void Supervisor::ReleaseStandby(int index) {
  Slot& slot = slots_.at(index);
  slot.standby_asked = false;
  if (IsLent(slot.standby) || !options_.standby) Retire(slot.standby);
}

bool Supervisor::IsLive(ProcessId id) const {
  const auto found = processes_.find(id);
  return found != processes_.end() && !found->second.loss;
}

void Supervisor::UpdateState(int index) {
  Slot& slot = slots_[index];
  const WorkerState state = [&] {
    if (slot.drained) return WorkerState::kDraining;
    if (slot.quarantined) return WorkerState::kQuarantined;
    if (IsReady(slot.serving)) return WorkerState::kReady;
    return slot.serving != 0 || slot.start_is_planned ? WorkerState::kStarting
                                                      : WorkerState::kFaulted;
  }();
  if (std::exchange(slot.status.state, state) != state && index != rescue_slot()) {
    listener_(status(index));
  }
}

std::optional<Usable> Supervisor::usable(int slot) const {
  if (state(slot) != WorkerState::kReady) return std::nullopt;
  return Usable{serving(slot), slot, processes_.at(serving(slot)).lanes};
}

WorkerStatus Supervisor::status(int index) const {
  const Slot& slot = slots_.at(index);
  WorkerStatus status = slot.status;
  if (slot.serving != 0) status.pid = processes_.at(slot.serving).pid;
  if (IsReady(slot.standby) && !IsLent(slot.standby))
    status.standby_pid = processes_.at(slot.standby).pid;
  if (slot.serving == 0 && !slot.start_is_planned && !slot.drained) {
    status.next_retry = std::max(slot.start_at - clock_(), Duration::zero());
  }
  return status;
}

}  // namespace linalgd
