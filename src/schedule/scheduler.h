// Cuts and merges calls into jobs, and runs them again when a worker is lost. Like the supervisor,
// it is a state machine without I/O, and is not thread-safe. dispatch.cc decides what runs where,
// affinity.cc which calls belong on one process, recovery.cc what follows a loss, isolation.cc
// where a suspect runs, and abandoned.cc what becomes of jobs for which nobody waits.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/checking.h"
#include "schedule/call_groups.h"
#include "schedule/cool_down.h"
#include "schedule/observer.h"
#include "schedule/records.h"
#include "schedule/turns.h"
#include "supervise/supervisor.h"

namespace linalgd {

struct SchedulerOptions {
  Duration job_timeout = std::chrono::seconds(600);
  Duration probe_interval = std::chrono::seconds(10);
  VerifyOptions verify;
};

class Scheduler {
 public:
  Scheduler(const SchedulerOptions& options, Supervisor& supervisor, ProcessHost& host,
            Observer& observer, Supervisor::Clock clock);

  // Thread-safe, since it touches no other state.
  RecordPtr MakeRecord(Call call);
  // The calls may finish before this returns.
  void Submit(std::span<const RecordPtr> records);
  // These do nothing to a call that has finished. The first lowers its `unsupplied`.
  void Supply(CallId call, size_t unsupplied);
  void Cancel(CallId call, const Error& error);
  void CancelAll(const Error& error);
  // A call has waited in vain for memory that other calls hold: with `own`, those of that account.
  void NoteLackOfMemory(const Account* own);

  void OnDone(ProcessId process, const ipc::Done& done);
  void OnRecomputing(ProcessId process, const ipc::Recomputing& recomputing);
  void OnMissed(ProcessId process, const ipc::Missed& missed);
  // Moves the supervisor and the scheduler on. Call it after events, and often in between.
  void Advance();

  // Calls with work that no worker has yet.
  int64_t queued_calls() const { return std::ssize(queue_); }

 private:
  struct Load {
    int jobs = 0;
    int bulk = 0;
    int kept = 0;  // Bulk jobs on the lane that is kept for short pieces, which `bulk` leaves out.
    int long_jobs = 0;
    bool exclusive = false;
  };
  // What a worker starts. It starts less while it is about to be replaced.
  enum class Intake : uint8_t { kAll, kNoLongPiece, kNoNewCall };
  struct SlotState {
    Time last_job;  // When one last ended.
    std::optional<Time> standby_needed;
    Time next_replacement;
    Intake intake = Intake::kAll;
  };
  struct MemoryLack {
    Time noted;
    const Account* own = nullptr;  // Only for comparing.
  };

  // scheduler.cc
  void End(RecordPtr record, std::optional<Error> error = std::nullopt);
  void Enqueue(const RecordPtr& record);
  void Requeue(const RecordPtr& record);
  // Condemns a process that speaks of a job that it does not have, and then returns null.
  Flight* FindFlight(ProcessId process, ipc::JobId job);
  void Complete(const Flight& flight, size_t index, const ipc::Done& done);
  void RecordJob(const Flight& flight, JobEnd end, Time now);
  void MeterJobs();
  void Charge(Flight& flight);
  void WatchDeadlines();
  void CondemnForOverrun(const Flight& flight);
  void TendIdleWorkers();
  void RefuseWithoutDevice();
  void RefuseWithoutTheirGpu();

  // dispatch.cc
  void Dispatch();
  void DispatchShared(ProcessId reserved);
  void DispatchRescue();
  void NoteWhoIsNext();
  bool StartShared(const Usable& worker, const Load& load);
  bool HasLaneFor(const CallRecord& record, const Usable& worker, const Load& load) const;
  bool WaitsForABuffer(const CallRecord& record, const Usable& worker) const;
  bool DeservesKeptLane(const CallRecord& record, const Usable& worker) const;
  Flight::PieceOfCall TakePiece(const RecordPtr& record, Processor processor);
  void Merge(Flight& flight, Processor processor);
  Checking ChooseChecking(const Flight& flight, const ipc::Job& job);
  void AddLaterSteps(const Flight& flight, const Usable& worker, ipc::Job& job, JobMemory& memory);
  void Launch(const Usable& worker, Flight flight);
  Load LoadOf(ProcessId process) const;
  Processor ProcessorFor(const CallRecord& record, int slot) const;

  // isolation.cc
  ProcessId DispatchAlone();
  bool MayRunAlone(const CallRecord& record) const;
  std::optional<int> ChooseStandby(const CallRecord& record);
  std::optional<Usable> ChooseForReplay(const CallRecord& record) const;
  ProcessId ClearWorkerFor(const RecordPtr& record);
  void LaunchAlone(const RecordPtr& record, const Usable& worker);
  void ReleaseIdleStandby(int slot);

  // abandoned.cc
  void ClearAbandonedJobs();
  void ClearAbandonedJobsOf(int slot, ProcessId process);
  bool BlocksACall(int slot, ProcessId process, std::span<const Call* const> abandoned) const;

  // affinity.cc
  static std::shared_ptr<Mirror> ChooseAnchor(const Call& call);
  bool IsUsable(ProcessId process) const;
  bool MayRunOn(const CallRecord& record, const Usable& worker) const;
  // When it began, if there is one.
  std::optional<Time> OldestPipelineOn(ProcessId process) const;
  void Bind(CallRecord& record, const PlacedStep& step, const Usable& worker);
  void RestartIfStranded(CallRecord& record);
  static void Restart(CallRecord& record);

  // recovery.cc
  // Returns whether there were any.
  bool HandleLosses();
  void HandleLoss(const Loss& loss);
  void Interrupt(const RecordPtr& record, const Loss& loss);
  void Judge(Group& group, const Call& call, const Loss& loss, bool alone, bool on_cpu);
  void Isolate(const RecordPtr& record);
  bool TryRescue(CallRecord& record, RescueCause cause);
  bool TryRescueOnHost(CallRecord& record, RescueCause cause);
  int64_t CountRescues() const;
  void GiveUpRescue();
  void Settle(CallRecord& record, std::optional<int> succeeded_on);
  void CloseIncidents();

  SchedulerOptions options_;
  Supervisor& supervisor_;
  ProcessHost& host_;
  Observer& observer_;
  Supervisor::Clock clock_;

  std::unordered_map<CallId, RecordPtr> records_;  // Those that have not ended.
  std::list<RecordPtr> queue_;                     // Those that have work, in turn.
  std::map<ipc::JobId, Flight> flights_;
  std::vector<SlotState> slots_;
  std::atomic<CallId> last_call_id_ = 0;
  ipc::JobId last_job_id_ = 0;

  Turns turns_;
  const AccountPtr common_account_ = std::make_shared<Account>();
  Time metered_;
  MemoryLack memory_lack_;

  CheckPolicy check_policy_;
  CallGroups groups_;
  CoolDown cool_down_;
  std::list<std::shared_ptr<Incident>> incidents_;
  std::optional<Time> isolating_since_;
  // The memory that an unkillable process may still write.
  std::multimap<ProcessId, RecordPtr> held_by_unkillable_;
};

}  // namespace linalgd
