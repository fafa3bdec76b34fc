// What the engine reports, for logs and metrics. The methods are called under its lock.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/checking.h"
#include "schedule/call.h"
#include "supervise/supervisor.h"

namespace linalgd {

enum class JobEnd : uint8_t { kOk, kOutOfMemory, kFailed, kLost };
inline constexpr auto kJobEndNames =
    std::to_array<std::string_view>({"ok", "out_of_memory", "failed", "lost"});

enum class RescueCause : uint8_t {
  kCulprit,     // Alone, it brought down a second worker.
  kCoolDown,    // Calls like it have been culprits.
  kPrecaution,  // Its pieces were on two workers that fell, and it shall not cost a third.
  kQuarantine,  // The device that ran it was quarantined, and no other is in service.
};
inline constexpr auto kRescueCauseNames =
    std::to_array<std::string_view>({"culprit", "cool_down", "precaution", "quarantine"});

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void StateChanged(const WorkerStatus& /*worker*/) {}
  virtual void WorkerPrinted(const DeviceSpec& /*device*/, std::string_view /*line*/) {}
  // `calls` were running on it.
  virtual void WorkerFaulted(const Loss& /*loss*/, std::span<const Call* const> /*calls*/) {}
  // It did not fault, but held `abandoned` calls, for which nobody waited, in the way of another.
  virtual void WorkerReplaced(int /*slot*/, std::span<const Call* const> /*abandoned*/) {}
  // `busy` is how long the worker has had any job running since its last one ended.
  virtual void JobEnded(int /*slot*/, JobEnd /*end*/, size_t /*calls*/, Duration /*busy*/) {}
  // A fast path handed that many matrices to the fallback path.
  virtual void FellBack(int /*slot*/, int64_t /*matrices*/) {}
  // That many answers of a job, which held `calls`, missed their check. `plan` is the first's.
  virtual void AnswersMissed(int /*slot*/, Blame /*blame*/, int64_t /*matrices*/,
                             const Plan& /*plan*/, std::span<const Call* const> /*calls*/) {}
  virtual void Replaying(const Call& /*call*/) {}
  virtual void Rescuing(const Call& /*call*/, RescueCause /*cause*/) {}
  // From a loss until the device served again and the interrupted work was done.
  virtual void Recovered(Duration /*duration*/) {}
};

}  // namespace linalgd
