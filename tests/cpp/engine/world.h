// The real scheduler, supervisor and arena, with a fake clock and fake worker processes that read
// and write the real shared memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "schedule/scheduler.h"

namespace linalgd::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// A fake worker answers each number of a call with its negative. These first entries of a matrix
// make it misbehave instead.
inline constexpr double kFaultsGpus = 1e100;
inline constexpr double kFaultsAll = 2e100;
inline constexpr double kHangsGpus = 3e100;
inline constexpr double kTooLarge = 4e100;
inline constexpr double kFallsBack = 5e100;
// If it is checked, it misses by every method.
inline constexpr double kUnstable = 6e100;
// If it is checked, it misses, and the host takes kRecomputeTime to mend it.
inline constexpr double kNeedsCpu = 7e100;
inline constexpr Duration kRecomputeTime = 1min;
inline constexpr double kTakesAMinute = 8e100;

struct FakeDevice {
  DeviceSpec spec;
  bool starts = true;
  bool passes_probes = true;
  bool killable = true;
  bool miscomputes = false;         // Every check misses once, and blames the device.
  std::optional<Fault> fails_jobs;  // With this, whatever they hold.
};

FakeDevice Gpu(int index);

// `inv` of `count` matrices of the given order, with room for its tensors.
PlacedStep InverseStep(Arena& arena, int64_t count, int64_t order);

// A call of `inv` on `count` matrices of the given order, whose numbers are all its own.
struct FakeCall {
  CallId id = 0;
  std::vector<double> input;
  Placement operand;             // Of its first step.
  PerTensor<Placement> tensors;  // Of its last step.
  std::optional<Outcome> outcome;
  Time finished;

  bool IsRight() const;
  // "OK", "WRONG", "PENDING" or the reason.
  std::string Verdict() const;
  std::vector<std::string> devices() const { return outcome.value_or(Outcome()).devices; }
  int attempts() const { return outcome.value_or(Outcome()).attempts; }
  bool verified() const { return outcome.value_or(Outcome()).verified; }
};

struct CallOptions {
  int64_t count = 1;
  int64_t order = 2;
  double marker = 0;
  Injection injection = Injection::kNone;
  bool once = false;
  Duration timeout = 24h;
  // An odd number. Each step takes the output of the one before, which stays on the device.
  int steps = 1;
  bool tiny_steps = false;  // Otherwise each is expected to take too long to share a job.
  size_t unsupplied = 0;
  bool verify = false;
  uint64_t seed = 0;
  std::string group;
  bool converts = false;   // Its first step passes for a conversion.
  bool guest = false;      // Its operand lies in a client's buffer.
  double flops = 0;        // For each matrix, in place of the real estimate.
  double later_flops = 0;  // The same for the steps after the first.
  // A client's buffer on a GPU, as a further tensor that the fake workers ignore.
  const RegionPtr* reads = nullptr;
  const RegionPtr* writes = nullptr;
  const AccountPtr* account = nullptr;
};

class World : private ProcessHost, private Observer {
 public:
  static constexpr Duration kStartTime = 300ms;
  static constexpr Duration kJobTime = 5ms;
  static constexpr Duration kReapTime = 100ms;
  static constexpr int kLanes = 4;

  explicit World(std::vector<FakeDevice> fakes, const SupervisorOptions& options = {},
                 const SchedulerOptions& scheduling = {});

  // `mirror` is that of the operand.
  std::shared_ptr<FakeCall> Submit(const CallOptions& options = {},
                                   std::shared_ptr<Mirror> mirror = nullptr);
  // Moves the clock on, a millisecond at a time while there are jobs.
  void Pass(Duration duration);
  // False if it does not come to hold in `limit`.
  bool Until(const std::function<bool()>& condition, Duration limit = 2min);
  std::string Await(const FakeCall& call);

  // From outside, to the slot's serving process.
  void KillWorker(int slot);
  void StopWorker(int slot);
  void Stop(ProcessId id);
  // The clock jumps, as if the server's machine had been suspended.
  void Suspend(Duration duration) { now += duration; }

  WorkerState state(int slot) const { return supervisor.state(slot); }
  int64_t restarts(int slot) const { return supervisor.status(slot).restarts; }
  int processes() const { return static_cast<int>(processes_.size()); }

  Time now = Time() + 1000h;
  Duration per_reading{};  // Passes whenever the scheduler reads the clock, as on a crowded host.
  std::vector<FakeDevice> devices;  // The last is the rescue CPU.
  std::shared_ptr<Arena> arena = std::make_shared<Arena>(int64_t{1} << 30);
  Supervisor supervisor;
  Scheduler scheduler;

  // What happened.
  std::vector<ipc::Job> jobs;
  ProcessId last_to_get_a_job = 0;
  std::vector<Fault> faults;
  std::vector<RescueCause> rescues;
  std::vector<Duration> recoveries;
  std::vector<WorkerState> states;
  Duration busy_time{};
  int64_t fallbacks = 0;
  int replacements = 0;
  std::vector<Blame> misses;

 private:
  struct Running {
    ipc::Job job;
    Time due;
    bool recomputing = false;
  };
  struct Process {
    FakeDevice* device = nullptr;
    Time ready_at;
    bool locked_out = false;  // Another process had the exclusive device when this one began.
    bool ready = false;
    bool stopped = false;
    std::optional<Time> ends_at;
    Exit exit;
    std::vector<Running> jobs;
    std::map<ipc::MirrorId, std::vector<double>> device_memory;
  };

  int Spawn(ProcessId id, const DeviceSpec& spec) override;
  void Send(ProcessId id, const ipc::Job& job, const JobMemory& memory) override;
  void Kill(ProcessId id) override;
  void WorkerFaulted(const Loss& loss, std::span<const Call* const> calls) override;
  void WorkerReplaced(int /*slot*/, std::span<const Call* const> /*abandoned*/) override {
    ++replacements;
  }
  void Rescuing(const Call& call, RescueCause cause) override;
  void Recovered(Duration duration) override;
  void JobEnded(int /*slot*/, JobEnd /*end*/, size_t /*calls*/, Duration busy) override {
    busy_time += busy;
  }
  void FellBack(int /*slot*/, int64_t matrices) override { fallbacks += matrices; }
  void AnswersMissed(int slot, Blame blame, int64_t matrices, const Plan& plan,
                     std::span<const Call* const> calls) override;

  void Advance(ProcessId id, Process& process);
  // Returns whether the job has ended.
  bool Execute(ProcessId id, Process& process, Running& running);
  // Returns whether the job may end.
  bool Check(ProcessId id, Process& process, Running& running, ipc::Done& done);
  std::span<double> Numbers(Process& process, const ipc::JobHeader& job, const ipc::JobPiece& piece,
                            int tensor) const;

  std::map<ProcessId, Process> processes_;
  std::map<ipc::SegmentId, std::shared_ptr<Segment>> segments_;
  double next_number_ = 1;
};

}  // namespace linalgd::test
