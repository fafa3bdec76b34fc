// Substitution for one right-hand side, with a lane for each row.
#pragma once

#include "backend/cuda/kernels/divisor.cuh"
#include "backend/cuda/kernels/warp.cuh"

namespace linalgd::cuda {

// N neighbouring lanes take a triangle of order n. Each gives its entry of the right-hand side and
// of the diagonal, and entry(k) for the rest of its row, and gets its entry of the solution.
template <int N, bool kUpper, class T, class Entry>
__device__ T SolveAcrossLanes(int lane, int n, T y, T diagonal, Entry entry) {
  const Divisor<T> divisor(diagonal);
#pragma unroll 4
  for (int step = 0; step < n - 1; ++step) {
    const int k = kUpper ? n - 1 - step : step;
    const bool waits = kUpper ? lane < k : lane > k && lane < n;
    const T factor = waits ? entry(k) : T(0);
    const T x = FromLane(k, divisor.Divide(y), N);
    if (waits) y = MinusProduct(y, factor, x);
  }
  return divisor.Divide(y);
}

}  // namespace linalgd::cuda
