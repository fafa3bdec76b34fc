#pragma once

#include <cmath>

#include "backend/cuda/kernels/common/launch.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// The e with 2^(e-1) <= x < 2^e, or 0.
template <class R>
__device__ int ExponentOf(R x) {
  int exponent = 0;
  if (std::isfinite(x)) std::frexp(x, &exponent);
  return exponent;
}

template <class T>
__device__ LINALGD_NOINLINE T ShiftSlowly(T x, int exponent) {
  return Ldexp(x, exponent);
}

// x / 2^exponent, at no cost in the usual case.
template <class T>
__device__ T Unscaled(T x, int exponent) {
  return exponent == 0 ? x : ShiftSlowly(x, -exponent);
}

}  // namespace linalgd::cuda
