// What the exponential's routine and its kernel agree on. Both sum Taylor's series of A / 2^s, and
// square the sum s times.
#pragma once

#include <cmath>

#include "backend/scalar.h"

namespace linalgd {

// The series is cut after this degree, a multiple of 4. Up to the norm kTaylorReach, what is cut
// off amounts to a backward error below the rounding unit.
template <class T>
inline constexpr int kTaylorDegree = sizeof(Real<T>) == sizeof(float) ? 12 : 20;
inline constexpr double kTaylorReach = 1.43;

LINALGD_HD constexpr double TaylorWeight(int degree) {
  double factorial = 1;
  for (int k = 2; k <= degree; ++k) factorial *= k;
  return 1 / factorial;
}

// `log(k)` is the binary logarithm of the norm of A^k, for k up to 4. Those norms bound the series'
// tail far better than the norm of A does, where A is far from normal (Al-Mohy and Higham, 2009).
// Every needless squaring would double the error.
template <class Log>
LINALGD_HD int SquaringsFor(Log log) {
  // Both are bounds on the logarithm of the factor by which a term exceeds the one before it.
  const double by_roots = log(3) / 3;
  const double by_ratios = std::fmax(log(2) - log(1), (log(3) - log(1)) / 2);
  const double growth = std::fmax(log(4) / 4, std::fmin(by_roots, by_ratios));
  return static_cast<int>(std::fmax(std::ceil(growth - std::log2(kTaylorReach)), 0));
}

// The exponential of `entry` times 2^exponent. A triangle's exponential has those of its diagonal.
// To put them in at each round saves the slow parts of a stiff matrix, which the scaling has
// rounded away.
template <class T>
LINALGD_HD T ExpOfDiagonal(T entry, int exponent) {
  const Wide<T> z = Ldexp(Convert<Wide<T>>(entry), exponent);
  const double modulus = std::exp(Re(z));
  return FromParts<T>(modulus * std::cos(Im(z)), modulus * std::sin(Im(z)));
}

}  // namespace linalgd
