// Division by a pivot or by its root. Each step of a factorization waits for it, so it has no
// branch.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// A pivot between these has a normal reciprocal, and kLift brings any other there.
template <class R>
inline constexpr R kLift = 1 / (kEpsilon<R> * kEpsilon<R>);
template <class R>
inline constexpr R kLeastUsualPivot = std::numeric_limits<R>::min() * kLift<R>;
template <class R>
inline constexpr R kMostUsualPivot = 1 / kLeastUsualPivot<R>;

// The power of two that makes a pivot of this size a usual one.
template <class R>
__device__ R LiftFor(R size) {
  return size < kLeastUsualPivot<R> ? kLift<R> : (size > kMostUsualPivot<R> ? 1 / kLift<R> : 1);
}

// Of a usual pivot, by one step of third order from an estimate. It has none of a division's
// branches.
template <class R>
__device__ R Reciprocal(R x) {
  const R root = EstimateInverseRoot(std::abs(x));
  const R guess = std::copysign(root, x) * root;
  const R error = std::fma(-x, guess, R(1));
  return std::fma(guess, std::fma(error, error, error), guess);
}

// Smith's method, which squares neither part.
template <class R>
__device__ Complex<R> Reciprocal(Complex<R> x) {
  const bool turned = std::abs(x.re) < std::abs(x.im);
  const R large = turned ? x.im : x.re;
  const R small = turned ? x.re : x.im;
  const R ratio = small * Reciprocal(large);
  const R scale = Reciprocal(large + (small * ratio));
  return turned ? Complex<R>(ratio * scale, -scale) : Complex<R>(scale, -ratio * scale);
}

// One correction of the product gives the rounded quotient, so that equal rows cancel exactly. Its
// remainder needs a fused product, on a host too.
template <class R>
__device__ R Quotient(R x, R divisor, R reciprocal) {
  const R guess = x * reciprocal;
  return std::fma(std::fma(-guess, divisor, x), reciprocal, guess);
}

template <class R>
__device__ Complex<R> Quotient(Complex<R> x, Complex<R> divisor, Complex<R> reciprocal) {
  const Complex<R> guess = x * reciprocal;
  const Complex<R> rest(std::fma(guess.im, divisor.im, std::fma(-guess.re, divisor.re, x.re)),
                        std::fma(-guess.re, divisor.im, std::fma(-guess.im, divisor.re, x.im)));
  return MinusProduct(guess, -rest, reciprocal);
}

// The root of a positive pivot of any size. It and the quotients are corrected once, so that exact
// answers stay exact.
template <class R>
struct PivotRoot {
  R root;
  R reciprocal;

  __device__ explicit PivotRoot(R pivot) {
    const bool tiny = pivot < kLeastUsualPivot<R>;
    const R lifted = pivot * (tiny ? kLift<R> : 1);
    const R inverse = InverseRoot(lifted);
    const R guess = lifted * inverse;
    root = std::fma(std::fma(-guess, guess, lifted), inverse / 2, guess) * (tiny ? kEpsilon<R> : 1);
    reciprocal = inverse * (tiny ? 1 / kEpsilon<R> : 1);
  }

  template <class T>
  __device__ T Divide(T x) const {
    return FromParts<T>(Quotient(Re(x), root, reciprocal), Quotient(Im(x), root, reciprocal));
  }
};

}  // namespace linalgd::cuda
