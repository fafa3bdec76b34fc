// Keeps a serving process, and a standby, on each device. It is a state machine: it does no I/O,
// takes its time from a clock that it is given, and is not thread-safe.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/fault.h"
#include "supervise/process_host.h"
#include "supervise/worker_status.h"

namespace linalgd {

struct SupervisorOptions {
  bool standby = true;
  Duration heartbeat_timeout = std::chrono::seconds(2);
  // Long, since a driver may have to compile PTX.
  Duration start_timeout = std::chrono::minutes(5);
  Duration kill_timeout = std::chrono::seconds(30);
};

// A process has left service. First comes a notice without `ended`, at once. Then comes one with
// it, when the process has been reaped or has proved unkillable; an unkillable one gives a third
// if it ever ends.
struct Loss {
  ProcessId process = 0;
  int slot = 0;
  int pid = 0;
  Time since;
  bool was_serving = false;
  bool ended = false;
  std::optional<Fault> fault;  // Once ended: none if it was merely no longer needed.
  std::string detail;
};

// A process that can take jobs.
struct Usable {
  ProcessId process = 0;
  int slot = 0;
  int lanes = 0;
};

class Supervisor {
 public:
  using Clock = std::function<Time()>;
  using StateListener = std::function<void(const WorkerStatus&)>;

  // The slots are `devices` in order, and then one for `rescue`.
  Supervisor(const std::vector<DeviceSpec>& devices, const DeviceSpec& rescue,
             const SupervisorOptions& options, ProcessHost& host, Clock clock,
             StateListener listener);

  // Starts what is due and ends what is overdue. It is the only method that spawns.
  void Tick();
  std::vector<Loss> TakeLosses() { return std::exchange(losses_, {}); }

  void OnReady(ProcessId process, const ipc::Ready& ready);
  void OnHeartbeat(ProcessId process, const ipc::Heartbeat& heartbeat);
  // It has been stopped by a signal, perhaps before its first heartbeat.
  void OnStopped(ProcessId process);
  // Its socket has closed. The cause is known when it is reaped.
  void OnDisconnect(ProcessId process);
  void OnExit(ProcessId process, const Exit& exit);
  // Ends a process for a cause. The first cause stands.
  void Condemn(ProcessId process, Fault fault, const std::string& detail);

  // The device is to blame for what `offence` says. A few strikes bring a quarantine.
  void Strike(int slot, const std::string& offence);
  // `device` is a name or a UUID. These return whether there is such a device.
  bool Drain(const std::string& device);
  bool Resume(const std::string& device);
  void WantRescue(bool wanted);
  // Ends the process of a drained or unwanted slot, which has no jobs left.
  void Release(int slot);
  // Ends a sound process, so that another takes its place.
  void Replace(ProcessId process);

  // A standby can be lent for jobs that must not share the serving process. This has one started
  // even if the options ask for none, and returns false while its starts fail, or if the device
  // allows only one process.
  bool AskForStandby(int slot);
  // Nothing until it is ready. Once lent, it no longer takes over from the serving process.
  std::optional<Usable> LendStandby(int slot);
  // The slot in service whose lent standby this is.
  std::optional<int> LenderOf(ProcessId process) const;
  // Ends one that was lent, or only started on request. It must have no jobs.
  void ReleaseStandby(int slot);

  int rescue_slot() const { return static_cast<int>(slots_.size()) - 1; }
  const DeviceSpec& device(int slot) const { return slots_.at(slot).status.device; }
  WorkerState state(int slot) const { return slots_.at(slot).status.state; }
  ProcessId serving(int slot) const { return slots_.at(slot).serving; }
  ProcessId standby(int slot) const { return slots_.at(slot).standby; }
  // Whether it is a serving process or a standby.
  bool IsLive(ProcessId process) const;
  std::optional<Usable> usable(int slot) const;
  WorkerStatus status(int slot) const;

 private:
  struct Process {
    int slot = 0;
    int pid = 0;
    Time spawned;
    std::optional<Time> heard;
    int lanes = 0;             // Above 0 once it is ready.
    std::optional<Loss> loss;  // Once it has left service.
    bool excused = false;      // Its end is no news: we asked for it, or have reported it.
    bool unkillable = false;
    bool lent = false;
  };

  struct Slot {
    WorkerStatus status;
    ProcessId serving = 0;
    ProcessId standby = 0;
    bool wanted = true;
    bool drained = false;
    bool quarantined = false;
    bool start_is_planned = true;  // The lack of a serving process is no fault.
    bool standby_asked = false;
    bool standby_failed = false;  // To start, the last time.
    int failed_starts = 0;
    Time start_at;
    Time standby_at;
    Duration backoff{};
    Duration standby_backoff{};
    Time last_quarantined;
    std::deque<Time> strikes;
  };

  void Watch(ProcessId id, Process& process);
  void Replenish(int slot);
  ProcessId Spawn(int slot, bool serving);
  void Remove(ProcessId id, std::optional<Fault> fault, const std::string& detail);
  void Retire(ProcessId id);
  void Conclude(const Process& process, Loss loss);
  void Quarantine(int slot);
  void QuarantineDevice(int slot, const std::string& why);
  bool Administer(const std::string& device, bool drained);
  bool IsReady(ProcessId id) const { return id != 0 && processes_.at(id).lanes > 0; }
  bool IsLent(ProcessId id) const { return id != 0 && processes_.at(id).lent; }
  // The only place where a state changes.
  void UpdateState(int slot);

  SupervisorOptions options_;
  ProcessHost& host_;
  Clock clock_;
  StateListener listener_;
  std::vector<Slot> slots_;
  std::map<ProcessId, Process> processes_;
  std::vector<Loss> losses_;
  ProcessId last_id_ = 0;
  Time last_tick_;
};

}  // namespace linalgd
