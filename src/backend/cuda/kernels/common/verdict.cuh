#pragma once

#include <cmath>

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/common/largest.cuh"
#include "core/info.h"

namespace linalgd::cuda {

// A kernel solves a least-squares problem without scaling. So the largest entry of its matrix, and
// of each right-hand side, must be so near 1 that no square overflows, and one that underflows does
// not matter.
template <class R>
inline constexpr R kOrdinaryBound = sizeof(R) == sizeof(float) ? R(0x1p20) : R(0x1p400);

// Makes a right-hand side that is too small look too large, so that it shows among the others.
template <class T>
__device__ Largest<T> StandingOut(Largest<T> of_column) {
  constexpr Real<T> kBound = kOrdinaryBound<Real<T>>;
  if (of_column.key != 0 && of_column.value() <= 1 / kBound) of_column.See(T(kBound));
  return of_column;
}

// The `info` of such a problem, from the largest entries of its matrix and its right-hand sides.
template <class R>
__device__ int JudgeLeastSquares(R of_a, R of_rhs, bool full_rank, SweepLimit sweep_limit) {
  constexpr R kBound = kOrdinaryBound<R>;
  const auto is_ordinary = [](R largest) { return largest < kBound && largest > 1 / kBound; };
  if (!std::isfinite(of_a) || !std::isfinite(of_rhs)) return kInfoNotFinite;
  return full_rank && is_ordinary(of_a) && (of_rhs == 0 || is_ordinary(of_rhs))
             ? 0
             : sweep_limit.GiveUp();
}

}  // namespace linalgd::cuda
