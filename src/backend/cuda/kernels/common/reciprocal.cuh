#pragma once

#include <cmath>

namespace linalgd::cuda {

// 1 / x for a normal x, to a rounding error, without the branches of a division.
#ifdef __CUDA_ARCH__
__device__ inline float QuickReciprocal(float x) {
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(x));
  return std::fma(guess, std::fma(-x, guess, 1.0F), guess);
}
__device__ inline double QuickReciprocal(double x) {
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
  const double error = std::fma(-x, guess, 1.0);
  return std::fma(guess, std::fma(error, error, error), guess);
}
#else
template <class R>
__device__ R QuickReciprocal(R x) {
  return 1 / x;
}
#endif

}  // namespace linalgd::cuda
