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
#include "ops/transfer.h"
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
  // The UUID of a GPU that had too little memory for one of its steps, and that step.
  std::string full_gpu;
  std::shared_ptr<const Plan> unfit;
};

struct PlacedStep {
  std::shared_ptr<const Plan> plan;  // It must need a worker.
  PerTensor<Placement> tensors;
  std::optional<int> number;  // In its caller's pipeline.

  // Of its tensors that lie on the host, and of which a GPU keeps a copy.
  int64_t mirrored_bytes() const {
    int64_t bytes = 0;
    for (const Placement& place : tensors)
      bytes += place.mirror && !place.mirror->stays ? place.mirror->bytes : 0;
    return bytes;
  }
  // Of those that never cross a GPU's bus: they lie in its slabs, or only pass between steps.
  int64_t device_bytes() const {
    int64_t bytes = 0;
    for (int tensor = 0; tensor < kTensors && !IsTransfer(*plan); ++tensor) {
      const Placement& place = tensors.at(tensor);
      if (place.on_device() || (place.mirror && place.mirror->stays))
        bytes += plan->problem.BytesOf(tensor);
    }
    return bytes;
  }
};

inline PlacedStep TransferStep(DType dtype, int64_t bytes, const Placement& from,
                               const Placement& to) {
  PlacedStep step{std::make_shared<Plan>(PlanTransfer(dtype, bytes))};
  step.tensors[0] = {from.region, from.offset};
  step.tensors[kFirstOutput] = {to.region, to.offset};
  return step;
}

struct Call {
  // One, or for a pipeline several, which run in order on one process.
  std::vector<PlacedStep> steps;
  // So many of the last ones wait for Supply(), since operands are still on their way.
  size_t unsupplied = 0;
  // The UUID of the GPU on which some of its tensors lie, and so it must run. Empty for none.
  std::string gpu;
  // So many of the first steps are transfers that fetch an operand from another GPU, and run there.
  size_t fetches = 0;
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
  // It stays with one process, and starts again if that is lost. What it has left on the device by
  // then is gone, or was open to the fault.
  bool is_bound() const { return is_pipeline() || !gpu.empty(); }
  const std::string& current_gpu() const {
    return current < fetches ? step().tensors[0].region->segment->gpu() : gpu;
  }
};

}  // namespace linalgd
