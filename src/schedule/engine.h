// The scheduler and the supervisor on real processes and real time, behind one lock. One thread
// waits for the workers; a caller's own thread sends its first job.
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
  void Cancel(CallId call, const Error& error);
  // Fails the calls that are here, and all later ones.
  void Close(const Error& error);

  // These throw Error for an unknown device.
  void Drain(const std::string& device);
  void Resume(const std::string& device);

  EngineStatus status() const;

 private:
  using Task = std::function<void()>;

  void Loop();
  // Releases the lock, and then tells the calls that have ended.
  void Announce(std::unique_lock<std::mutex>& lock);
  [[noreturn]] void RefuseDevice(const std::string& device) const;

  const std::function<void(Task)> post_;

  mutable std::mutex mutex_;  // Guards these five.
  std::vector<Task> ended_;
  Subprocesses processes_;
  Supervisor supervisor_;
  Scheduler scheduler_;
  std::optional<Error> closed_;

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace linalgd
