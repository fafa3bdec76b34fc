// Substitution for one right-hand side, with a lane for each row.
#pragma once

#include <bit>

#include "backend/cuda/kernels/common/divisor.cuh"
#include "backend/cuda/kernels/common/warp.cuh"

namespace linalgd::cuda {

// The neighbouring lanes that take a matrix of order up to N.
template <int N>
inline constexpr int kLanesFor = std::bit_ceil<unsigned>(N);

// They take a triangle of order n. Each gives its entry of the right-hand side and
// of the diagonal, and entry(k) for the rest of its row, and gets its entry of the solution.
// Unrolled N times, it asks for entries by constants, so they may lie in registers.
template <int N, bool kUpper, int kUnrolled, class T, class Entry>
__device__ T SolveAcrossLanes(int lane, int n, T y, T diagonal, Entry entry) {
  const Divisor<T> divisor(diagonal);
  const int last = lane < n ? lane : 0;  // A lane beyond the triangle waits for none.
#pragma unroll kUnrolled
  for (int step = 0; step < N - 1; ++step) {
    const int k = kUpper ? N - 1 - step : step;
    if (k >= (kUpper ? n : n - 1)) continue;
    const bool waits = kUpper ? lane < k : last > k;
    const T factor = waits ? entry(k) : T(0);
    const T x = FromLane(k, divisor.Divide(y), kLanesFor<N>);
    if (waits) y = MinusProduct(y, factor, x);
  }
  return divisor.Divide(y);
}

}  // namespace linalgd::cuda
