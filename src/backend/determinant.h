#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "backend/stack.h"

namespace linalgd {

// A product kept as mantissa and exponent, so that it cannot overflow or underflow on the way.
template <class T>
struct Determinant {
  T mantissa;
  int64_t exponent;

  LINALGD_HD static Determinant Of(T value, int64_t exponent = 0) {
    int shift = 0;
    if (IsFinite(value)) std::frexp(LargerPart(value), &shift);
    return {Ldexp(value, -shift), exponent + shift};
  }

  LINALGD_HD Determinant operator*(const Determinant& other) const {
    return Of(mantissa * other.mantissa, exponent + other.exponent);
  }

  // Writes entry b of `det`'s output, or of `slogdet`'s two, for a matrix whose LU had this `info`.
  LINALGD_HD void Store(int info, const Stack<T>& first, const Stack<Real<T>>& logarithms,
                        int64_t b) {
    if (info != 0) mantissa = info > 0 ? T(0) : Blank<T>();
    first(b) = logarithms ? sign() : value();
    if (logarithms) logarithms(b) = log_abs();
  }

  LINALGD_HD T value() const {
    constexpr int64_t kBeyondRange = 4096;
    if (mantissa == T(0)) return T(0);
    return Ldexp(mantissa,
                 static_cast<int>(std::max(std::min(exponent, +kBeyondRange), -kBeyondRange)));
  }

  LINALGD_HD T sign() const { return mantissa == T(0) ? T(0) : mantissa / Abs(mantissa); }

  LINALGD_HD Real<T> log_abs() const {
    constexpr double kLogOfTwo = 0.693147180559945309417;  // NOLINT(modernize-use-std-numbers)
    // Doubled, so that a determinant of 1 has no rounding error to cancel.
    const double doubled = 2 * static_cast<double>(Abs(mantissa));
    return static_cast<Real<T>>(std::log(doubled) +
                                (static_cast<double>(exponent - 1) * kLogOfTwo));
  }
};

}  // namespace linalgd
