// The functions of a map that need many registers, and so have kernels of their own.
#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda/std/complex>
#else
#include <complex>
#endif

#include "backend/routines/array/plain_functions.h"

namespace linalgd::arrays {

#ifdef __CUDACC__
using LibraryComplex = ::cuda::std::complex<double>;
#else
using LibraryComplex = std::complex<double>;
#endif

template <class T>
LINALGD_HD T WholePower(T base, uint64_t exponent) {
  T power = T(1);
  for (bool first = true; exponent != 0; exponent /= 2, base = WrappingProduct(base, base)) {
    if (exponent % 2 == 0) continue;
    power = first ? base : WrappingProduct(power, base);
    first = false;
  }
  return power;
}

template <class T>
LINALGD_HD T CostlyOfIntegers(Function function, T a, T b) {
  if (function == Function::kPow) {
    return b >= 0 || a == 1 || a == -1 ? WholePower(a, static_cast<uint64_t>(b)) : 0;
  }
  // The hardware traps on these two divisors.
  if (b == 0) return 0;
  if (b == -1) return function == Function::kRemainder ? 0 : WrappingProduct(a, b);
  const T rest = a % b;
  const bool crosses = rest != 0 && (rest < 0) != (b < 0);
  if (function == Function::kRemainder) return crosses ? rest + b : rest;
  return (a / b) - (crosses ? 1 : 0);
}

// The two agree: a = b floor_divide(a, b) + remainder(a, b), which floor(a / b) does not ensure.
template <class R>
LINALGD_HD LINALGD_NOINLINE R Divided(Function function, R a, R b) {
  const R rest = std::fmod(a, b);
  const bool crosses = rest != 0 && (rest < 0) != (b < 0);
  if (function == Function::kRemainder) {
    return rest == 0 ? std::copysign(R(0), b) : crosses ? rest + b : rest;
  }
  if (b == 0) return a / b;
  const R quotient = std::rint((a - rest) / b) - (crosses ? 1 : 0);
  return quotient == 0 ? std::copysign(R(0), a / b) : quotient;
}

template <class R>
LINALGD_HD R LogAddExp(R a, R b) {
  // Two equal infinities have no difference.
  const R gap = a == b ? 0 : std::abs(a - b);
  return Larger(a, b) + std::log1p(std::exp(-gap));
}

// For real numbers, and for the library's complex ones.
template <class V>
LINALGD_HD V Elementary(Function function, V a) {
  using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::cos, std::cosh,
      std::exp, std::log, std::log10, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;
  // clang-format off
  switch (function) {
    case Function::kSqrt: return sqrt(a);
    case Function::kExp: return exp(a);
    case Function::kLog: return log(a);
    case Function::kLog10: return log10(a);
    case Function::kSin: return sin(a);
    case Function::kCos: return cos(a);
    case Function::kTan: return tan(a);
    case Function::kAsin: return asin(a);
    case Function::kAcos: return acos(a);
    case Function::kAtan: return atan(a);
    case Function::kSinh: return sinh(a);
    case Function::kCosh: return cosh(a);
    case Function::kTanh: return tanh(a);
    case Function::kAsinh: return asinh(a);
    case Function::kAcosh: return acosh(a);
    default: return atanh(a);
  }
  // clang-format on
}

template <class R>
LINALGD_HD R CostlyOfReals(Function function, R a, R b) {
  // clang-format off
  switch (function) {
    case Function::kFloorDivide: case Function::kRemainder: return Divided(function, a, b);
    case Function::kPow: return std::pow(a, b);
    case Function::kNextafter: return std::nextafter(a, b);
    case Function::kExpm1: return std::expm1(a);
    case Function::kLog1p: return std::log1p(a);
    case Function::kLog2: return std::log2(a);
    case Function::kLogaddexp: return LogAddExp(a, b);
    case Function::kHypot: return std::hypot(a, b);
    case Function::kAtan2: return std::atan2(a, b);
    default: return Elementary(function, a);
  }
  // clang-format on
}

// Both precisions are computed in double.
LINALGD_HD LINALGD_NOINLINE inline Complex<double> CostlyOfComplex(Function function,
                                                                   Complex<double> a,
                                                                   Complex<double> b) {
  using C = Complex<double>;
  const auto library = [](Function own, C z) {
    const LibraryComplex value = Elementary(own, LibraryComplex(z.re, z.im));
    return C(value.real(), value.imag());
  };
  constexpr double kSmall = 0.5;
  constexpr double kMostFactors = 100;
  switch (function) {
    case Function::kLog2:
      return library(Function::kLog, a) / std::numbers::ln2;
    case Function::kLog1p:
      if (!(LargerPart(a) < kSmall)) return library(Function::kLog, {1 + a.re, a.im});
      return {std::log1p((a.re * (2 + a.re)) + (a.im * a.im)) / 2, std::atan2(a.im, 1 + a.re)};
    case Function::kExpm1:
      if (!(std::abs(a.re) < kSmall)) return library(Function::kExp, a) - C(1);
      return {(std::expm1(a.re) * std::cos(a.im)) - (2 * Square(std::sin(a.im / 2))),
              std::exp(a.re) * std::sin(a.im)};
    case Function::kPow:
      if (a == C(0) && !(b == C(0))) return b.re > 0 ? C(0) : Blank<C>();
      if (b.im == 0 && b.re == std::trunc(b.re) && std::abs(b.re) < kMostFactors) {
        const C power = WholePower(a, static_cast<uint64_t>(std::abs(b.re)));
        return b.re < 0 ? Quotient(C(1), power) : power;
      }
      return library(Function::kExp, b * library(Function::kLog, a));
    default:
      return library(function, a);
  }
}

template <class T>
LINALGD_HD T CostlyFunction(Function function, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return CostlyOfIntegers(function, a, b);
  } else if constexpr (kIsComplex<T>) {
    return Convert<T>(CostlyOfComplex(function, Convert<Wide<T>>(a), Convert<Wide<T>>(b)));
  } else {
    return CostlyOfReals(function, a, b);
  }
}

}  // namespace linalgd::arrays
