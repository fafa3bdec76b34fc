// The way into the array steps.
#pragma once

#include "backend/routines/array/indexing.h"
#include "backend/routines/array/lines.h"
#include "backend/routines/array/map.h"
#include "backend/routines/array/reduce.h"

namespace linalgd::arrays {

// Queues the step on the device.
template <class Device>
void RunArrayStep(Device& device, const ArrayTask& task) {
  // clang-format off
  switch (task.work.step) {
    case ArrayStep::kMap: return Map(device, task);
    case ArrayStep::kReduce: return Reduce(device, task);
    case ArrayStep::kScan: return Scan(device, task);
    case ArrayStep::kSort: return Sort(device, task);
    case ArrayStep::kTake: return Take(device, task);
    case ArrayStep::kPut: return Put(device, task);
    case ArrayStep::kAssign: return Assign(device, task);
    case ArrayStep::kJoin: return JoinOperands(device, task);
    case ArrayStep::kArange: return Arange(device, task);
  }
  // clang-format on
}

}  // namespace linalgd::arrays
