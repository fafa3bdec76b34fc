// What the routine and the kernels that find the 1-norm of an inverse agree on.
//
// The estimate is Hager's lower bound, as in LAPACK's gecon: a climb goes from a vector to the
// column of the inverse that the gradient favours. LAPACK makes one climb of several steps. Several
// climbs of one step come closer, and share three passes over the factors.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/scalar.h"

namespace linalgd {

// Up to here the norm is exact. The inverse costs little, and among a million small matrices a few
// would mislead an estimate by ten times.
inline constexpr int64_t kLargestExactCondition = 32;

inline constexpr int kClimbs = 4;

// Entry i of the vector from which a climb starts: ones, or entries that alternate and grow, or two
// irregular sequences.
LINALGD_HD inline float StartOfClimb(int climb, int64_t i, int64_t n) {
  if (climb == 0) return 1;
  if (climb == 1)
    return (i % 2 == 0 ? 0.5F : -0.5F) * (1 + (static_cast<float>(i) / static_cast<float>(n)));
  uint32_t bits = static_cast<uint32_t>((2 * i) + climb) * 0x9e3779b1U;
  bits = (bits ^ (bits >> 15)) * 0x9e3779b1U;
  return static_cast<float>(static_cast<int32_t>(bits ^ (bits >> 13))) * 0x1p-31F;
}

// A transposed solve takes these to the conjugate of the gradient, of which only the moduli matter.
// An overflow stays NaN.
template <class T>
LINALGD_HD T ConjugateSign(T x) {
  return x == T(0) ? T(1) : Conj(x) / Abs(x);
}

template <class R>
LINALGD_HD R InfiniteIfNan(R size) {
  return std::fmin(size, std::numeric_limits<R>::infinity());
}

// A power of two near the root of a matrix's norm. With vectors of this size, those on both sides
// of a solve are in range.
template <class R>
LINALGD_HD R ScaleForNorm(double norm) {
  int exponent = 0;
  if (std::isfinite(norm)) std::frexp(norm, &exponent);
  return std::ldexp(R(1), exponent / 2);
}

// It is 0 where the condition number overflows, and 1 for an empty matrix.
template <class R>
LINALGD_HD R RcondOf(double condition) {
  return std::isnan(condition) ? 0 : static_cast<R>(1 / std::fmax(condition, 1));
}

}  // namespace linalgd
