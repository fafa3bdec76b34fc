// The reflectors of order 3 with which Francis's iteration chases a bulge.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/cuda/kernels/common/reciprocal.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"

namespace linalgd::cuda {

// I - tau v v^H, where v = (1, v1, v2). The last one of a sweep has order 2, and v2 is 0. Unlike
// LAPACK's, a complex one has a real tau, which takes less arithmetic and can be made more exact.
template <class T>
struct BulgeStep {
  using R = Real<T>;

  R tau;
  T v1;
  T v2;

  // The one that takes x to (beta, 0, 0).
  __device__ static BulgeStep For(T (&x)[3], T& beta) {
    beta = x[0];
    int exponent = 0;
    if (!IsSafeSquare(Square(x[0]) + Tail(x))) {
      exponent =
          -ExponentOf(std::fmax(LargerPart(x[0]), std::fmax(LargerPart(x[1]), LargerPart(x[2]))));
#pragma unroll
      for (T& entry : x) entry = ShiftSlowly(entry, exponent);
    }
    const R tail = Tail(x);
    if (tail == 0) return {};
    const R square = Square(x[0]) + tail;
    const R inverse = InverseRoot(square);
    const T sign = SignOf(x[0]);
    const R head = Re(Conj(sign) * x[0]);
    const R of_sum = QuickReciprocal(head + (square * inverse));
    const T scale = Conj(sign) * of_sum;
    // The length of x, as what the tail adds to its head, so that a small tail adds no error.
    beta = Unscaled(-(x[0] + (sign * (tail * of_sum))), exponent);
    return BulgeStep{1 + (head * inverse), x[1] * scale, x[2] * scale}.Orthogonal();
  }

  // It multiplies a column from the left. This one multiplies a row from the right.
  __device__ BulgeStep OfRows() const { return {tau, Conj(v1), Conj(v2)}; }

  // The head stays out of the product with v, whose rounding errors tau would double. That about
  // halves the error of a step, for one more operation.
  __device__ void Apply(T& y0, T& y1, T& y2) const {
    const T tail = MinusProduct(Conj(v1) * y1, -Conj(v2), y2);
    const T head = MinusTau(MinusTau(y0, y0), tail);
    const T factor = y0 - head;
    y0 = head;
    y1 = MinusProduct(y1, v1, factor);
    y2 = MinusProduct(y2, v2, factor);
  }

  __device__ void Apply(Vec<T> y, bool three) const {
    T y0 = y[0];
    T y1 = y[1];
    T y2 = three ? y[2] : T(0);
    Apply(y0, y1, y2);
    y[0] = y0;
    y[1] = y1;
    if (three) y[2] = y2;
  }

 private:
  __device__ static R Tail(const T (&x)[3]) { return Square(x[1]) + Square(x[2]); }

  // x - tau y, with one rounding.
  __device__ T MinusTau(T x, T y) const {
    if constexpr (kIsComplex<T>) {
      return {std::fma(-tau, y.re, x.re), std::fma(-tau, y.im, x.im)};
    } else {
      return std::fma(-tau, y, x);
    }
  }

  // Of modulus 1. Any will do for an entry whose square underflows beside a safe sum.
  __device__ static T SignOf(T x) {
    if constexpr (kIsComplex<T>) {
      return Square(x) > std::numeric_limits<R>::min() ? x * InverseRoot(Square(x)) : T(1);
    } else {
      return std::copysign(T(1), x);
    }
  }

  // With tau nearer 2 / |v|^2 for v as it was rounded. An entry meets hundreds of steps, and their
  // departures from orthogonality would be most of its error.
  __device__ BulgeStep Orthogonal() const {
    R tail = std::fma(Re(v1), Re(v1), Re(v2) * Re(v2));
    if (kIsComplex<T>) tail = std::fma(Im(v1), Im(v1), std::fma(Im(v2), Im(v2), tail));
    const R lack = std::fma(-tau, tail, 2 - tau);
    return {std::fma(lack, tau / 2, tau), v1, v2};
  }
};

// Applies steps first..end of a sweep that ends at `hi` to a row or a column, each of whose entries
// is read and written once.
template <class T>
__device__ void ReflectAlong(Vec<T> line, bool is_row, Vec<BulgeStep<T>> steps, int first, int end,
                             int hi) {
  if (first >= end) return;
  Vec<T> behind = line.From(first);
  Vec<T> ahead = behind;
  T y0 = ahead.Next();
  T y1 = ahead.Next();
  steps = steps.From(first);
  const auto apply = [&](T& y2) {
    const BulgeStep<T> step = steps.Next();
    (is_row ? step.OfRows() : step).Apply(y0, y1, y2);
  };
  InBatchesOf<kBatchOf<T>>(min(end, hi - 1) - first, [&](auto size) {
    T next[size.value];
#pragma unroll
    for (T& entry : next) entry = ahead.Next();
#pragma unroll
    for (T& entry : next) {
      apply(entry);
      behind.Next() = y0;
      y0 = y1;
      y1 = entry;
    }
  });
  T none(0);
  if (end == hi) apply(none);
  behind[0] = y0;
  behind[1] = y1;
}

}  // namespace linalgd::cuda
