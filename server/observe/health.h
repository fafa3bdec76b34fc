#pragma once

#include <chrono>

#include "base/clock.h"
#include "schedule/engine.h"

namespace linalgd {

struct Health {
  bool ready = false;
  bool alive = true;

  bool operator==(const Health&) const = default;
};

// Derives health from the workers' states.
class HealthJudge {
 public:
  // After so long without a usable device, a restart of the whole server is worth a try.
  static constexpr Duration kLongestOutage = std::chrono::minutes(5);

  explicit HealthJudge(Time now) : last_excused_(now) {}

  Health Judge(const EngineStatus& status, bool stopping, Time now) {
    const bool usable = status.AnyIs(WorkerState::kReady);
    // A restart would undo what an operator has drained.
    if (usable || status.AllAre(WorkerState::kDraining)) last_excused_ = now;
    outage_ = now - last_excused_;
    return {.ready = usable && !stopping, .alive = outage_ < kLongestOutage};
  }

  // How long no device had been usable, at the last Judge().
  Duration outage() const { return outage_; }

 private:
  Time last_excused_;
  Duration outage_{};
};

}  // namespace linalgd
