#pragma once

#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/inverse_norm.h"

namespace linalgd::cuda {

// The largest sum of the moduli in a column, which is Inf for a matrix that holds NaN. A thread
// takes a column. It syncs.
template <class Team, class T>
__device__ double OneNorm(Team& team, const Mat<T>& a) {
  constexpr int kBatch = kIsComplex<T> ? 2 : 16;
  double largest = 0;
  team.Each(0, a.cols, [&](int j) {
    double sum = 0;
#pragma unroll 1
    for (int top = 0; top < a.rows; top += kBatch) {
      T entries[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) entries[k] = top + k < a.rows ? a(top + k, j) : T(0);
#pragma unroll
      for (const T entry : entries) sum += Abs(entry);
    }
    largest = std::fmax(largest, InfiniteIfNan(sum));
  });
  return team.Join(largest, Larger());
}

}  // namespace linalgd::cuda
