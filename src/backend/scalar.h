// The four element types, with arithmetic that compiles for the host and for a GPU.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "core/dtype.h"

#ifdef __CUDACC__
#define LINALGD_HD __host__ __device__
#define LINALGD_INLINE __forceinline__
#define LINALGD_NOINLINE __noinline__
#define LINALGD_PRAGMA(text) _Pragma(#text)
#define LINALGD_UNROLL(count) LINALGD_PRAGMA(unroll(count))
#else
#define LINALGD_HD
#define LINALGD_INLINE inline
#define LINALGD_NOINLINE __attribute__((noinline))
#define LINALGD_UNROLL(count)
#endif

namespace linalgd {

// Kernels compile four times faster with this than with cuda::std::complex, and its products
// carry no checks for Inf.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;

  Complex() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): every real number is a complex one.
  LINALGD_HD constexpr Complex(R real, R imag = 0) : re(real), im(imag) {}

  LINALGD_HD friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  LINALGD_HD friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  LINALGD_HD friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  LINALGD_HD friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  LINALGD_HD friend Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  LINALGD_HD friend Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  LINALGD_HD friend Complex operator*(Complex a, Complex b) {
    return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
  }
  // Smith's method, which squares neither part of the divisor.
  LINALGD_HD friend Complex operator/(Complex a, Complex b) {
    if (std::abs(b.re) < std::abs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const R ratio = b.im / b.re;
    return Complex(a.re + (a.im * ratio), a.im - (a.re * ratio)) / (b.re + (b.im * ratio));
  }
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class R>
inline constexpr bool kIsComplex<Complex<R>> = true;

template <class T>
LINALGD_HD T Re(T x) {
  return x;
}
template <class R>
LINALGD_HD R Re(Complex<R> x) {
  return x.re;
}
template <class T>
LINALGD_HD T Im(T /*x*/) {
  return 0;
}
template <class R>
LINALGD_HD R Im(Complex<R> x) {
  return x.im;
}

template <class T>
using Real = decltype(Re(T()));

// T in double precision.
template <class T>
using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;

// A real T drops the imaginary part.
template <class T, class R>
LINALGD_HD T FromParts(R re, [[maybe_unused]] R im) {
  if constexpr (kIsComplex<T>) {
    return T(static_cast<Real<T>>(re), static_cast<Real<T>>(im));
  } else {
    return static_cast<T>(re);
  }
}

template <class To, class From>
LINALGD_HD To Convert(From x) {
  return FromParts<To>(Re(x), Im(x));
}

template <class T>
LINALGD_HD T Conj(T x) {
  return FromParts<T>(Re(x), -Im(x));
}

// |re| + |im|, by which LAPACK chooses pivots.
template <class T>
LINALGD_HD Real<T> Abs1(T x) {
  return kIsComplex<T> ? std::abs(Re(x)) + std::abs(Im(x)) : std::abs(Re(x));
}

template <class T>
LINALGD_HD Real<T> LargerPart(T x) {
  return std::fmax(std::abs(Re(x)), std::abs(Im(x)));
}

template <class T>
LINALGD_HD Real<T> Abs(T x) {
  return kIsComplex<T> ? std::hypot(Re(x), Im(x)) : std::abs(Re(x));
}

// |x|^2 in the precision of x, and in double.
template <class T>
LINALGD_HD Real<T> Square(T x) {
  return kIsComplex<T> ? (Re(x) * Re(x)) + (Im(x) * Im(x)) : Re(x) * Re(x);
}
template <class T>
LINALGD_HD double SquaredAbs(T x) {
  return Square(Convert<Wide<T>>(x));
}

template <class T>
LINALGD_HD bool IsFinite(T x) {
  return std::isfinite(Re(x)) && (!kIsComplex<T> || std::isfinite(Im(x)));
}

// x times 2^exponent, which is exact unless it leaves the range.
template <class T>
LINALGD_HD T Ldexp(T x, int exponent) {
  return FromParts<T>(std::ldexp(Re(x), exponent), std::ldexp(Im(x), exponent));
}

// c + a b. nvcc must be told to fuse them, or it may move the sum past a branch. A host may have no
// such instruction.
#ifdef __CUDA_ARCH__
template <class R>
LINALGD_HD R MultiplyAdd(R a, R b, R c) {
  return std::fma(a, b, c);
}
#else
template <class R>
LINALGD_HD R MultiplyAdd(R a, R b, R c) {
  return c + (a * b);
}
#endif

// c - a b.
template <class T>
LINALGD_HD T MinusProduct(T c, T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {MultiplyAdd(a.im, b.im, MultiplyAdd(-a.re, b.re, c.re)),
            MultiplyAdd(-a.im, b.re, MultiplyAdd(-a.re, b.im, c.im))};
  } else {
    return MultiplyAdd(-a, b, c);
  }
}

// A real factor scales each part alone, so that Inf in one part puts no NaN in the other.
template <class T>
LINALGD_HD T Scaled(T value, T factor) {
  return Im(factor) == 0 ? value * Re(factor) : value * factor;
}

template <class T>
LINALGD_HD void Swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

// What the outputs of a failed matrix hold: NaN, or 0 in an integer.
template <class T>
LINALGD_HD T Blank() {
  constexpr Real<T> kNan = std::numeric_limits<Real<T>>::quiet_NaN();
  return FromParts<T>(kNan, kNan);
}

template <class T>
inline constexpr Real<T> kEpsilon = std::numeric_limits<Real<T>>::epsilon();

// Chooses among a library's S, D, C and Z forms of one thing.
template <class T, class... Forms>
constexpr auto Pick(Forms... forms) {
  return std::get<(kIsComplex<T> ? 2 : 0) + (sizeof(Real<T>) == sizeof(double) ? 1 : 0)>(
      std::tuple(forms...));
}

// Calls `visit` with a value of the C++ type of a floating-point dtype.
template <class Visit>
void VisitScalar(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) {
    visit(float());
  } else if (dtype == DType::kFloat64) {
    visit(double());
  } else if (dtype == DType::kComplex64) {
    visit(Complex<float>());
  } else {
    visit(Complex<double>());
  }
}

}  // namespace linalgd

// Instantiates a class template for the four types.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LINALGD_INSTANTIATE(Class)      \
  template class Class<float>;          \
  template class Class<double>;         \
  template class Class<Complex<float>>; \
  template class Class<Complex<double>>
// NOLINTEND(bugprone-macro-parentheses)
