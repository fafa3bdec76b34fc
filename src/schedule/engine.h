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

  CallId Submit(Call call);
  void Cancel(CallId call, const Error& error);
  // Fails the calls that are here, and all later ones.
  void Close(const Error& error);

  // These throw Error for an unknown device.
  void Drain(const std::string& device);
  void Resume(const std::string& device);

  EngineStatus status() const;

 private:
  void Loop();
  [[noreturn]] void RefuseDevice(const std::string& device) const;

  mutable std::mutex mutex_;  // Guards these four.
  Subprocesses processes_;
  Supervisor supervisor_;
  Scheduler scheduler_;
  std::optional<Error> closed_;

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace linalgd
