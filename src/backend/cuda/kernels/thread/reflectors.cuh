// Householder QR by one thread.
#pragma once

#include "backend/cuda/kernels/common/reflector.cuh"

namespace linalgd::cuda {

// Multiplies the columns after k by I - tau v v^H, where v is column k below a 1.
template <class T, int kRows, int kCols>
__device__ void ReflectLaterColumns(T (&a)[kRows][kCols], int k, T tau) {
#pragma unroll
  for (int j = k + 1; j < kCols; ++j) {
    T overlap = a[k][j];
#pragma unroll
    for (int i = k + 1; i < kRows; ++i) overlap = MinusProduct(overlap, -Conj(a[i][k]), a[i][j]);
    const T factor = tau * overlap;
    a[k][j] = a[k][j] - factor;
#pragma unroll
    for (int i = k + 1; i < kRows; ++i) a[i][j] = MinusProduct(a[i][j], a[i][k], factor);
  }
}

// Clears column k below the diagonal, where v then lies. Returns tau.
template <class T, int kRows, int kCols>
__device__ T EliminateColumn(T (&a)[kRows][kCols], int k) {
  const Reflector<T> reflector = MakeReflectorOf<T, kRows>(k, [&](int i) -> T& { return a[i][k]; });
  a[k][k] = reflector.beta;
  ReflectLaterColumns(a, k, Conj(reflector.tau));
  return reflector.tau;
}

}  // namespace linalgd::cuda
