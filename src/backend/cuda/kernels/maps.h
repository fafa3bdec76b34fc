// Several maps through the same loops in one kernel, whose threads each take a run of elements
// through all of them.
#pragma once

#include <array>
#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/routines/array/elements.h"
#include "core/costly.h"

namespace linalgd::cuda {

struct ChainedMaps {
  static constexpr int kMostMaps = 8;
  static constexpr int kAxes = 4;
  static constexpr int kResult = ArrayWork::kOperands;

  struct Tensor {
    arrays::Elements elements;
    // For an operand: it is the result of the map before, which is still in registers. For a
    // result: it is needed nowhere else.
    bool in_registers = false;
    int32_t offset = 0;
    std::array<int32_t, kAxes> steps{};
  };
  struct Map {
    Function function = Function::kNone;
    std::array<Tensor, kResult + 1> tensors;
  };

  // The other costly functions would take too many registers from the rest.
  static constexpr bool Has(Function function, DType dtype) {
    const bool is_common =
        function == Function::kExp || function == Function::kLog || function == Function::kSqrt;
    return IsScalar(dtype) && function != Function::kCopy &&
           (!IsCostly(function) || (is_common && !IsComplex(dtype)));
  }

  DType dtype = DType::kNone;  // In which they all compute.
  std::array<int32_t, kAxes> extents{1, 1, 1, 1};
  int count = 0;
  std::array<Map, kMostMaps> maps;
};

void LaunchMaps(Context& context, const ChainedMaps& chain);

}  // namespace linalgd::cuda
