// The functions of a map that need many registers, and so have kernels of their own.
#pragma once

#include <cmath>
#include <type_traits>

#include "backend/routines/array/complex_functions.h"
#include "backend/routines/array/elementary.h"

namespace linalgd::arrays {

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
