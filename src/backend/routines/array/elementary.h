// What real and complex numbers share of the costly functions.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/routines/array/plain_functions.h"

namespace linalgd::arrays {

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

}  // namespace linalgd::arrays
