// The elementary functions of a complex number, in double precision. They are the library's, but
// for those in which CUDA's loses digits near 0 or a pole, or overflows early. There we use Kahan's
// formulas, from "Branch Cuts for Complex Elementary Functions", on both backends.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#ifdef __CUDACC__
#include <cuda/std/complex>
#else
#include <complex>
#endif

#include "backend/routines/array/elementary.h"
#include "backend/routines/array/plain_functions.h"

namespace linalgd::arrays {

using Pair = Complex<double>;

LINALGD_HD LINALGD_NOINLINE inline Pair OfLibrary(Function function, Pair z) {
#ifdef __CUDACC__
  const auto value = Elementary(function, ::cuda::std::complex<double>(z.re, z.im));
#else
  const auto value = Elementary(function, std::complex<double>(z.re, z.im));
#endif
  return {value.real(), value.imag()};
}

// In these, no square overflows.
LINALGD_HD inline bool IsModerate(Pair z) {
  return std::abs(z.re) < 1e150 && std::abs(z.im) < 1e150;
}

LINALGD_HD inline Pair Swapped(Pair z) { return {z.im, z.re}; }

// Where C leaves the sign of an infinity beside NaN open, these give NumPy's.
LINALGD_HD inline Pair Sinh(Pair z) {
  if (z.im == 0) return {std::sinh(z.re), z.im};
  const Pair value = OfLibrary(Function::kSinh, z);
  return {std::isnan(value.im) ? std::abs(value.re) : value.re, value.im};
}

LINALGD_HD inline Pair Cosh(Pair z) {
  if (z.im == 0) return {std::cosh(z.re), z.im * std::copysign(1.0, z.re)};
  return OfLibrary(Function::kCosh, z);
}

LINALGD_HD inline Pair Asinh(Pair z) {
  if (std::isnan(z.im) && std::isinf(z.re)) return z;
  if (std::isnan(z.re) && std::isinf(z.im)) return {std::copysign(z.im, z.re), z.re};
  if (!IsModerate(z)) return OfLibrary(Function::kAsinh, z);
  const Pair below = OfLibrary(Function::kSqrt, {1 - z.im, -z.re});
  const Pair above = OfLibrary(Function::kSqrt, {1 + z.im, z.re});
  return {std::asinh((Conj(below) * above).im), std::atan2(z.im, (below * above).re)};
}

LINALGD_HD inline Pair Acosh(Pair z) {
  if (z.re == 0 && std::isnan(z.im)) return {z.im, std::numbers::pi / 2};
  if (!IsModerate(z)) return OfLibrary(Function::kLog, z) + Pair(std::numbers::ln2);
  const Pair below = OfLibrary(Function::kSqrt, {z.re - 1, z.im});
  const Pair above = OfLibrary(Function::kSqrt, {z.re + 1, z.im});
  return {std::asinh((Conj(below) * above).re), 2 * std::atan2(below.im, above.re)};
}

LINALGD_HD inline Pair Acos(Pair z) {
  const Pair turned = Acosh(z);
  return {std::abs(turned.im), std::signbit(z.im) ? turned.re : -turned.re};
}

LINALGD_HD inline Pair Tanh(Pair z) {
  // Beyond this, the real part rounds to 1.
  constexpr double kFar = 20;
  if (!std::isfinite(z.im) && z.re == 0) return {z.re, Blank<double>()};
  if (!IsFinite(z)) return OfLibrary(Function::kTanh, z);
  if (std::abs(z.re) > kFar) {
    return {std::copysign(1.0, z.re),
            4 * std::sin(z.im) * std::cos(z.im) * std::exp(-2 * std::abs(z.re))};
  }
  const double tangent = std::tan(z.im);
  const double secant_squared = 1 + (tangent * tangent);
  const double sine = std::sinh(z.re);
  return Pair(secant_squared * sine * std::cosh(z.re), tangent) /
         (1 + (secant_squared * sine * sine));
}

LINALGD_HD inline Pair Atanh(Pair z) {
  const double x = std::abs(z.re);
  const double distance = Square(1 - x) + Square(z.im);
  if (IsFinite(z) && !IsModerate(z)) {
    return {(Pair(0.5) / (z * 0.5)).re, std::copysign(std::numbers::pi / 2, z.im)};
  }
  if (!IsFinite(z) || distance < 1e-300) return OfLibrary(Function::kAtanh, z);
  return {std::copysign(std::log1p(4 * x / distance) / 4, z.re),
          std::atan2(2 * z.im, ((1 - x) * (1 + x)) - Square(z.im)) / 2};
}

LINALGD_HD inline Pair Power(Pair a, Pair b) {
  constexpr double kMostFactors = 100;
  if (a == Pair(0) && !(b == Pair(0))) return b.re > 0 ? Pair(0) : Blank<Pair>();
  if (b.im == 0 && b.re == std::trunc(b.re) && std::abs(b.re) < kMostFactors) {
    const Pair power = WholePower(a, static_cast<uint64_t>(std::abs(b.re)));
    return b.re < 0 ? Quotient(Pair(1), power) : power;
  }
  return OfLibrary(Function::kExp, b * OfLibrary(Function::kLog, a));
}

LINALGD_HD LINALGD_NOINLINE inline Pair CostlyOfComplex(Function function, Pair a, Pair b) {
  constexpr double kSmall = 0.5;
  // An odd circular function is the hyperbolic one with the two parts exchanged.
  // clang-format off
  switch (function) {
    case Function::kSinh: return Sinh(a);
    case Function::kSin: return Swapped(Sinh(Swapped(a)));
    case Function::kCosh: return Cosh(a);
    case Function::kCos: return Cosh({-a.im, a.re});
    case Function::kTanh: return Tanh(a);
    case Function::kTan: return Swapped(Tanh(Swapped(a)));
    case Function::kAsinh: return Asinh(a);
    case Function::kAsin: return Swapped(Asinh(Swapped(a)));
    case Function::kAtanh: return Atanh(a);
    case Function::kAtan: return Swapped(Atanh(Swapped(a)));
    case Function::kAcosh: return Acosh(a);
    case Function::kAcos: return Acos(a);
    case Function::kPow: return Power(a, b);
    case Function::kLog2: return OfLibrary(Function::kLog, a) / std::numbers::ln2;
    case Function::kLog1p:
      if (!(Abs1(a) < kSmall)) return OfLibrary(Function::kLog, {1 + a.re, a.im});
      return {std::log1p((a.re * (2 + a.re)) + (a.im * a.im)) / 2, std::atan2(a.im, 1 + a.re)};
    case Function::kExpm1:
      if (!(std::abs(a.re) < kSmall)) return OfLibrary(Function::kExp, a) - Pair(1);
      return {(std::expm1(a.re) * std::cos(a.im)) - (2 * Square(std::sin(a.im / 2))),
              std::exp(a.re) * std::sin(a.im)};
    default: return OfLibrary(function, a);
  }
  // clang-format on
}

}  // namespace linalgd::arrays
