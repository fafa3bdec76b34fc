// The functions of a map that take a few instructions. A result that is bool or real is given as a
// T too.
#pragma once

#include <cmath>
#include <type_traits>

#include "backend/scalar.h"
#include "core/functions.h"

namespace linalgd::arrays {

// The type in which a T overflows by wrapping.
template <class T>
using Wrapping =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
LINALGD_HD T WrappingSum(T a, T b) {
  return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b));
}
template <class T>
LINALGD_HD T WrappingProduct(T a, T b) {
  return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b));
}

template <class T>
LINALGD_HD bool IsNan(T x) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return std::isnan(Re(x)) || std::isnan(Im(x));
  }
}

template <class T>
LINALGD_HD bool IsInf(T x) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return std::isinf(Re(x)) || std::isinf(Im(x));
  }
}

template <class T>
LINALGD_HD T Quotient(T a, T b) {
  if constexpr (kIsComplex<T>) {
    if (b == T(0)) return a / Real<T>(0);
  }
  return a / b;
}

// z / |z|, also where that modulus overflows or one part is infinite.
template <class R>
LINALGD_HD Complex<R> Direction(Complex<R> z) {
  if (z == Complex<R>(0)) return {0};
  if (std::isinf(z.re) && !std::isinf(z.im)) return {std::copysign(R(1), z.re), 0};
  if (std::isinf(z.im) && !std::isinf(z.re)) return {0, std::copysign(R(1), z.im)};
  z = z / LargerPart(z);
  return z / std::sqrt(Square(z));
}

// These two give NaN if either is.
template <class T>
LINALGD_HD T Larger(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}
template <class T>
LINALGD_HD T Smaller(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}

// clang-format off
template <class T>
LINALGD_HD T OfIntegers(Function function, T a, T b) {
  switch (function) {
    case Function::kAbs: return a < 0 ? WrappingProduct(a, T(-1)) : a;
    case Function::kBitwiseAnd: return a & b;
    case Function::kBitwiseOr: return a | b;
    case Function::kBitwiseXor: return a ^ b;
    case Function::kBitwiseInvert: return ~a;
    default: return a;
  }
}

template <class T>
LINALGD_HD T OfFloating(Function function, T a, T b) {
  switch (function) {
    case Function::kDivide: return Quotient(a, b);
    case Function::kReciprocal: return Quotient(T(1), a);
    case Function::kAbs: return T(Abs(a));
    case Function::kConj: return Conj(a);
    case Function::kComplex: return FromParts<T>(Re(a), Re(b));
    case Function::kSignbit: return T(std::signbit(Re(a)) ? 1 : 0);
    case Function::kCopysign: return T(std::copysign(Re(a), Re(b)));
    case Function::kCeil: return T(std::ceil(Re(a)));
    case Function::kFloor: return T(std::floor(Re(a)));
    case Function::kTrunc: return T(std::trunc(Re(a)));
    case Function::kRound: return FromParts<T>(std::rint(Re(a)), std::rint(Im(a)));
    case Function::kToPivot:
      return T(std::abs(Re(a)) < 0x1p31 && Re(a) == std::trunc(Re(a)) ? Re(a) : 0);
    default: return a;
  }
}

template <class T>
LINALGD_HD T PlainFunction(Function function, T a, T b, T c) {
  const auto truth = [](bool holds) { return T(holds ? 1 : 0); };
  switch (function) {
    case Function::kWhere: return Re(a) != 0 ? b : c;
    case Function::kAdd: return WrappingSum(a, b);
    case Function::kSubtract: return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b));
    case Function::kMultiply: return WrappingProduct(a, b);
    case Function::kSquare: return WrappingProduct(a, a);
    case Function::kNegative: return static_cast<T>(-Wrapping<T>(a));
    case Function::kReal: return T(Re(a));
    case Function::kImag: return T(Im(a));
    case Function::kEqual: return truth(a == b);
    case Function::kNotEqual: return truth(!(a == b));
    case Function::kLess: return truth(Re(a) < Re(b));
    case Function::kLessEqual: return truth(Re(a) <= Re(b));
    case Function::kGreater: return truth(Re(a) > Re(b));
    case Function::kGreaterEqual: return truth(Re(a) >= Re(b));
    case Function::kMaximum: return T(Larger(Re(a), Re(b)));
    case Function::kMinimum: return T(Smaller(Re(a), Re(b)));
    case Function::kClip: return T(Smaller(Larger(Re(a), Re(b)), Re(c)));
    case Function::kIsnan: return truth(IsNan(a));
    case Function::kIsinf: return truth(IsInf(a));
    case Function::kIsfinite: return truth(!IsNan(a) && !IsInf(a));
    case Function::kSign:
      if constexpr (kIsComplex<T>) {
        return Direction(a);
      } else {
        return IsNan(a) ? a : truth(a > 0) - truth(a < 0);
      }
    default:
      if constexpr (std::is_integral_v<T>) {
        return OfIntegers(function, a, b);
      } else {
        return OfFloating(function, a, b);
      }
  }
}
// clang-format on

}  // namespace linalgd::arrays
