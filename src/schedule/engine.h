// The scheduler and the supervisor on real processes and real time, behind one lock. One thread
// waits for the workers. A caller's own thread sends its first job if the lock is free; if not, it
// leaves the call for whoever has the lock, since threads that queue for one limit the rate of
// calls.
#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "schedule/scheduler.h"
#include "supervise/subprocesses.h"

namespace linalgd {

struct EngineOptions {
  std::vector<DeviceSpec> devices;
  DeviceSpec rescue;
  std::filesystem::path worker_folder;
  SupervisorOptions supervisor;
  SchedulerOptions scheduler;
  // After a job, the engine and the workers look for the next message this long before they sleep.
  // That spares a small call two wake-ups, at the cost of two busy cores while such calls come.
  Duration spin{};
  // Runs a task on another thread. When many calls end at once, their `finish` goes through it.
  std::function<void(std::function<void()>)> post;
};

struct EngineStatus {
  std::vector<WorkerStatus> workers;
  int64_t queued_calls = 0;
  int rescue_pid = 0;

  bool AnyIs(WorkerState state) const;
  bool AllAre(WorkerState state) const;
};

class Engine {
 public:
  // Starts the workers. They end with the engine.
  Engine(const EngineOptions& options, Observer& observer);
  ~Engine();

  // The call's `finish` runs outside the lock, on any thread.
  CallId Submit(Call call);
  // The calls that `submit` submits reach the scheduler together, and so can share one job.
  void Gather(const std::function<void()>& submit);
  void Supply(CallId call, size_t unsupplied);
  void Cancel(CallId call, const Error& error);
  void NoteLackOfMemory(const Account* own);
  // Fails the calls that are here, and all later ones.
  void Close(const Error& error);

  // These throw Error for an unknown device.
  void Drain(const std::string& device);
  void Resume(const std::string& device);

  EngineStatus status();

 private:
  using Task = std::function<void()>;

  void Loop();
  // Releases the lock, with the inbox empty or in another's hands, and then tells the calls that
  // have ended.
  void Unlock(std::unique_lock<std::mutex>& lock);
  void TakeInbox();
  // Whoever has the lock empties the inbox on leaving, so nobody need wait for it.
  void HandOver();
  void Command(bool (Supervisor::*command)(const std::string&), const std::string& device);

  const std::function<void(Task)> post_;

  const Duration spin_;

  std::mutex inbox_mutex_;  // Guards the next.
  std::vector<RecordPtr> inbox_;

  std::mutex mutex_;  // Guards these five.
  std::vector<Task> ended_;
  Subprocesses processes_;
  Supervisor supervisor_;
  Scheduler scheduler_;
  std::optional<Error> closed_;

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace linalgd
