// An array step whose tensors are within a device's reach. Beside what routines/primitives.h asks
// of a Device, these routines need:
//
//   kThreads                      how many threads keep it busy
//   kRunBytes                     what one of them should move at once
//   kLanes                        how many neighbouring threads can join their values
//   ForEachIndex(count, visit)    visit(k) for each k, in any order
//   ForEachJoined(count, lanes, compute, join, finish)
//                                 finish(k, the join of compute(k) ... compute(k + lanes - 1)),
//                                 for each multiple k of `lanes`
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "backend/routines/array/elements.h"
#include "backend/routines/array/walk.h"
#include "core/problem.h"

namespace linalgd::arrays {

struct ArrayTask {
  ArrayTask(const Problem& problem, const PerTensor<std::byte*>& places)
      : work(problem.kind.array), result_count(problem.kind.matrices[kFirstOutput].rows) {
    const auto elements = [&](int tensor) {
      return Elements{places.at(tensor), problem.kind.matrices.at(tensor).dtype};
    };
    operands = {elements(0), elements(1), elements(2)};
    result = elements(kFirstOutput);
    indices = elements(kFirstOutput + 1);
  }

  // For a step that works along one axis.
  int axis() const { return std::countr_zero(work.axes); }

  const ArrayWork& work;
  int64_t result_count;
  std::array<Elements, ArrayWork::kOperands> operands;
  Elements result;
  Elements indices;  // Those that a sort gives.
};

template <class T, class Device>
inline constexpr int kRunLength = Device::kRunBytes / sizeof(T);

template <class T, class Device>
T* NewScratch(Device& device, int64_t count) {
  return reinterpret_cast<T*>(device.Allocate(count * sizeof(T)));
}

}  // namespace linalgd::arrays
