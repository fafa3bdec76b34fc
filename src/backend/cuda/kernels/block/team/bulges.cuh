// The reflectors of order 3 with which Francis's iteration chases a bulge.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/cuda/kernels/common/reciprocal.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"

namespace linalgd::cuda {

// I - tau v v^H, where v = (1, v1, v2). The last one of a sweep has order 2, and v2 is 0.
template <class T>
struct BulgeStep {
  T tau;
  T v1;
  T v2;

  // The one that takes x to (beta, 0, 0).
  __device__ static BulgeStep For(T (&x)[3], Real<T>& beta) {
    if constexpr (!kIsComplex<T>) {
      const T tail = (x[1] * x[1]) + (x[2] * x[2]);
      const T square = (x[0] * x[0]) + tail;
      if (tail != 0 && IsSafeSquare(square)) {
        const T inverse = InverseRoot(square);
        beta = -std::copysign(square * inverse, x[0]);
        const T scale = QuickReciprocal(x[0] - beta);
        return BulgeStep{1 + (std::abs(x[0]) * inverse), x[1] * scale, x[2] * scale}.Orthogonal();
      }
    }
    const Reflector<T> reflector = MakeReflectorOf<T, 3>(0, [&](int i) -> T& { return x[i]; });
    beta = reflector.beta;
    return {reflector.tau, x[1], x[2]};
  }

  // What multiplies a column from the left, and what multiplies a row from the right.
  __device__ BulgeStep OfColumns() const { return {Conj(tau), v1, v2}; }
  __device__ BulgeStep OfRows() const { return {tau, Conj(v1), Conj(v2)}; }

  __device__ void Apply(T& y0, T& y1, T& y2) const {
    const T factor = tau * MinusProduct(MinusProduct(y0, -Conj(v1), y1), -Conj(v2), y2);
    y0 = y0 - factor;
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
  // With tau nearer 2 / |v|^2 for v as it was rounded. An entry meets hundreds of steps, and their
  // departures from orthogonality would be most of its error.
  __device__ BulgeStep Orthogonal() const {
    const T lack = std::fma(-tau, std::fma(v1, v1, v2 * v2), 2 - tau);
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
    (is_row ? step.OfRows() : step.OfColumns()).Apply(y0, y1, y2);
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
