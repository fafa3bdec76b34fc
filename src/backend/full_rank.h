#pragma once

#include <cmath>
#include <cstdint>

#include "backend/scalar.h"

namespace linalgd {

// Whether a triangle R of order n surely has no singular value near or below `rcond` times its
// largest, from upper bounds on the squared 2-norms of R and of its computed inverse. They bound
// its condition number from above, and the inverse is good to a factor of two while that bound
// stays under 1 / (2 n eps). False for NaN too.
template <class T>
LINALGD_HD bool SurelyHasFullRank(double squares, double inverse_squares, int64_t n, double rcond) {
  const double cut = 2 * std::fmax(rcond, static_cast<double>(n) * kEpsilon<T>);
  return squares * inverse_squares * cut * cut < 1;
}

}  // namespace linalgd
