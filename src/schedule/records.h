// The scheduler's records of a call, a job and a loss.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "schedule/buffer_use.h"
#include "schedule/call.h"
#include "schedule/call_groups.h"
#include "supervise/process_host.h"

namespace linalgd {

// A job that has run, or a call that has waited, for this long is not about to end by itself.
inline constexpr Duration kLongWait = std::chrono::seconds(1);

// Which of a step's matrices a piece has.
struct PieceRange {
  int64_t begin = 0;
  int64_t count = 0;
};

// The loss of a serving process, until its interrupted calls are settled.
struct Incident {
  int slot = 0;
  Time since;
  int open_calls = 0;
  // The device may be to blame: nothing else explains the loss so far.
  bool unexplained = false;
  bool succeeded_elsewhere = false;
};

enum class Route : uint8_t {
  kShared,  // Side by side with other calls, and merged with them.
  kAlone,   // With a worker to itself, so that a fault names it.
  kRescue,  // On the rescue CPU.
};

struct CallRecord {
  CallId id = 0;
  Call call;
  Outcome outcome;
  Time submitted;
  std::optional<Time> started;
  Time step_begun;
  Time queued_since;
  bool ended = false;

  // These four are of the current step.
  int64_t next = 0;            // The first matrix that was never handed out.
  std::list<PieceRange> lost;  // Handed out to a worker that was lost.
  int64_t unfinished = 0;
  int running_jobs = 0;

  bool may_merge = true;
  ProcessId process = 0;           // That a bound call has begun on.
  Time bound;                      // When it did.
  std::shared_ptr<Mirror> anchor;  // The operand whose device the call goes to.
  BufferUse buffers;

  GroupPtr group;  // From when it is submitted.
  Route route = Route::kShared;
  // Its rescue, since the rescue CPU cannot reach its tensors: a GPU's worker computes on its CPU.
  bool on_host = false;
  int interruptions = 0;
  bool lost_its_device = false;  // To a quarantine, and it has run nowhere since.
  int last_lost_slot = -1;
  bool ran_long = false;  // A piece that was lost did, whatever its estimate.
  bool too_large_for_standby = false;
  std::vector<std::shared_ptr<Incident>> incidents;

  bool is_rescued() const { return route == Route::kRescue || on_host; }
  int64_t count() const { return call.plan().count(); }
  void BeginStep(size_t step) {
    call.current = step;
    next = 0;
    lost.clear();
    unfinished = count();
    if (step == 0) outcome.verified = true;  // Until a piece comes back that is not.
  }
  bool has_work() const {
    return !ended && call.is_supplied() && (!lost.empty() || next < count());
  }
  // How its next piece must run. A replay is alone, whatever ended the worker.
  Route next_route() const {
    return route == Route::kShared && !lost.empty() ? Route::kAlone : route;
  }
  bool Awaits(Route way) const { return has_work() && group->unreaped == 0 && next_route() == way; }
};

using RecordPtr = std::shared_ptr<CallRecord>;

// A job on a worker. It owns its records, and through them their memory.
struct Flight {
  struct PieceOfCall {
    RecordPtr record;
    PieceRange range;
  };

  ProcessId process = 0;
  int slot = 0;
  std::vector<PieceOfCall> pieces;  // None for a self-test.
  size_t later_steps = 0;           // Of a pipeline, which follow its piece whole.
  Route route = Route::kShared;
  bool bulk = false;
  bool on_kept_lane = false;
  bool expected_long = false;
  bool on_standby = false;
  bool on_host = false;
  bool lost = false;
  bool corrupted_once = false;  // So its wrong answer says nothing about the device.
  Time started;
  Time deadline;
  double uncharged_seconds = 0;  // Of its device, which its tenants have yet to be charged.

  bool IsLong(Time now) const { return expected_long || now - started >= kLongWait; }
  // Nobody waits for it.
  bool is_abandoned() const {
    return !pieces.empty() && std::ranges::all_of(pieces, [](const PieceOfCall& piece) {
      return piece.record->ended;
    });
  }
};

}  // namespace linalgd
