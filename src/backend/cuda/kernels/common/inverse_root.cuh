#pragma once

#include <cmath>

#include "backend/cuda/kernels/common/launch.cuh"

namespace linalgd::cuda {

// 1 / sqrt(x) for a normal x, by one step of third order from the estimate. It has none of
// rsqrt()'s branches.
template <class R>
__device__ R InverseRoot(R x) {
  const R guess = EstimateInverseRoot(x);
  const R error = std::fma(-x * guess, guess, R(1));
  return std::fma(std::fma(error, R(0.375), R(0.5)), guess * error, guess);
}

}  // namespace linalgd::cuda
