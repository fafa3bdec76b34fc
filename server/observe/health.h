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
    return {.ready = usable && !stopping, .alive = now - last_excused_ < kLongestOutage};
  }

 private:
  Time last_excused_;
};

}  // namespace linalgd
