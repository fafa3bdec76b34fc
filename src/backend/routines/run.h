// The way into the routines. A program that uses it compiles the files in families/ too.
#pragma once

#include <cstdint>

#include "backend/routines/families/arithmetic.h"
#include "backend/routines/families/families.h"
#include "backend/routines/staging.h"
#include "core/problem.h"

namespace linalgd::routines {

struct Axis {
  uint32_t extent;
  uint32_t step;
};

template <class Device>
BatchMap MapOperand(Device& device, const Batch& batch, int operand) {
  if (batch.CountOf(operand) == batch.count()) return {};
  if (batch.CountOf(operand) == 1) return {.step = 0};
  const auto steps = batch.StepsOf(operand);
  std::array<Axis, kMaxRank> axes{};
  for (int axis = 0; axis < batch.rank; ++axis) {
    axes.at(axis) = {static_cast<uint32_t>(batch.extents.at(axis)),
                     static_cast<uint32_t>(steps.at(axis))};
  }
  const int rank = batch.rank;
  const Infos table = NewStack<int32_t>(device, Narrow(batch.count()), 1);
  device.ForEach(table.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    auto rest = static_cast<uint32_t>(b);
    uint32_t index = 0;
    for (int axis = rank - 1; axis >= 0; --axis) {
      index += rest % axes[axis].extent * axes[axis].step;
      rest /= axes[axis].extent;
    }
    table(b) = static_cast<int32_t>(index);
  });
  return {.table = table.data};
}

template <class Device>
Task MakeTask(Device& device, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  Task::Maps maps;
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    maps.at(operand) = MapOperand(device, problem.batch, operand);
  }
  return {problem, tensors, maps};
}

template <class T, class Device>
Routine<Device> RoutineFor(Op op) {
  for (const auto family : {DirectRoutine<T, Device>, OrthogonalRoutine<T, Device>,
                            EigenRoutine<T, Device>, ArithmeticRoutine<T, Device>}) {
    if (const Routine<Device> routine = family(op)) return routine;
  }
  throw BackendError(Trouble::kBadCall, "this worker does not know the operation");
}

template <class Device>
void BlankOutputs(Device& device, const Task& task) {
  const bool keep_positive = KeepsSingularFactors(task.op());
  for (int output = 0; output < kMaxOutputs && task.Has(kFirstOutput + output); ++output) {
    const auto blank = [&]<class T>(T) {
      BlankFailures(device, task.info(), task.Output<T>(output), keep_positive);
    };
    const DType dtype = task.spec(kFirstOutput + output).dtype;
    if (dtype == DType::kInt32) {
      blank(int32_t());
    } else {
      VisitScalar(dtype, blank);
    }
  }
}

// Queues the task on the device.
template <class Device>
void Run(Device& device, const Task& task) {
  Clear(device, task.info());
  VisitScalar(task.dtype(), [&]<class T>(T) { RoutineFor<T, Device>(task.op())(device, task); });
  if (CanFail(task.op())) BlankOutputs(device, task);
}

}  // namespace linalgd::routines
