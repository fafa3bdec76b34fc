#pragma once

#include <cmath>

#include "backend/cuda/context.h"
#include "core/info.h"

namespace linalgd::cuda {

// The `info` of a least-squares problem that a kernel solved without scaling, from the largest
// entries of its matrix and of its right-hand sides. They must be so near 1 that no square
// overflows, and one that underflows does not matter.
template <class R>
__device__ int JudgeLeastSquares(R of_a, R of_rhs, bool full_rank, SweepLimit sweep_limit) {
  constexpr R kBound = sizeof(R) == sizeof(float) ? R(0x1p20) : R(0x1p400);
  const auto is_ordinary = [](R largest) { return largest < kBound && largest > 1 / kBound; };
  if (!std::isfinite(of_a) || !std::isfinite(of_rhs)) return kInfoNotFinite;
  return full_rank && is_ordinary(of_a) && (of_rhs == 0 || is_ordinary(of_rhs))
             ? 0
             : sweep_limit.GiveUp();
}

}  // namespace linalgd::cuda
