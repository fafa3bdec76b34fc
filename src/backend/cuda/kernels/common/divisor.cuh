#pragma once

#include <limits>

#include "backend/scalar.h"

namespace linalgd::cuda {

// Divides many times by one number, at a third of the latency. One correction of the product with
// the reciprocal gives the rounded quotient, so that exact answers stay exact.
template <class T>
class Divisor {
 public:
  // The reciprocal of a tiny number would overflow where the quotient need not, so both sides are
  // lifted first.
  __device__ explicit Divisor(T value)
      : lift_(Abs1(value) < std::numeric_limits<Real<T>>::min() ? 4 / kEpsilon<T> : 1),
        value_(value * lift_),
        reciprocal_(T(1) / value_) {}

  __device__ T Divide(T x) const {
    x = x * lift_;
    const T guess = x * reciprocal_;
    const T quotient = MinusProduct(guess, -MinusProduct(x, guess, value_), reciprocal_);
    return IsFinite(quotient) ? T(quotient) : T(guess);
  }

 private:
  Real<T> lift_;
  T value_;
  T reciprocal_;
};

}  // namespace linalgd::cuda
