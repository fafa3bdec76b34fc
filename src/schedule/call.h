// What the scheduler takes, and what it gives back.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/error.h"
#include "core/fault.h"
#include "memory/layout.h"
#include "ops/plan.h"
#include "schedule/turns.h"

namespace linalgd {

using CallId = uint64_t;

struct Outcome {
  std::optional<Error> error;
  std::vector<std::string> devices;
  int attempts = 1;
  // Neither has the time in which the call waited for its operands.
  Duration queued{};
  Duration computed{};
  bool verified = false;  // Every matrix that has an answer was checked, and passed.
};

struct PlacedStep {
  std::shared_ptr<const Plan> plan;  // It must need a worker.
  PerTensor<Placement> tensors;
  std::optional<int> number;  // In its caller's pipeline.

  int64_t mirrored_bytes() const {
    int64_t bytes = 0;
    for (const Placement& place : tensors) bytes += place.mirror ? place.mirror->bytes : 0;
    return bytes;
  }
};

struct Call {
  // One, or for a pipeline several, which run in order on one process.
  std::vector<PlacedStep> steps;
  // So many of the last ones wait for Supply(), since operands are still on their way.
  size_t unsupplied = 0;
  AccountPtr account;  // Calls without one share an account.
  std::string request_id;
  // What the parts of a call that its client has cut have in common. Empty for a whole call.
  std::string group;
  Time deadline = Time::max();
  bool verify = false;  // The caller wants every matrix checked.
  Injection injection = Injection::kNone;
  bool inject_once = false;
  uint64_t corruption_seed = 0;
  // Called once, from inside the scheduler, which it must not call. After an error a worker may
  // still be writing the outputs; the scheduler keeps their regions until it cannot.
  std::function<void(Outcome)> finish;
  size_t current = 0;  // The scheduler's place in `steps`.

  const PlacedStep& step() const { return steps[current]; }
  const Plan& plan() const { return *step().plan; }
  bool is_supplied() const { return current + unsupplied < steps.size(); }
  bool is_pipeline() const { return steps.size() > 1; }
};

}  // namespace linalgd
