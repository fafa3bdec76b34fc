// What the reductions share. A block has a matrix in device memory, and most of its time goes into
// products of that with a vector. A warp takes some columns at a time, and goes down them with a
// pack of rows in each lane.
#pragma once

#include <limits>

#include "backend/cuda/kernels/common/cluster.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/cuda/kernels/staged/stages.h"
#include "backend/joins.h"

namespace linalgd::cuda {

inline constexpr int kMostReducingWarps = 16;

LINALGD_HD constexpr int PaddedForSweep(int length) {
  return (length + kSweptColumns - 1) / kSweptColumns * kSweptColumns;
}

// The rows that a warp reads with one instruction.
template <class T>
inline constexpr int kSweptRows = kWarp * Pack<T>::kSize;

// How many of those it has in flight for each column. Two take twice the registers.
template <class T>
inline constexpr int kSweepDepth = sizeof(T) == sizeof(float) ? 1 : 2;

template <class T>
__device__ T* OwnMatrix(const Stack<T>& stack) {
  return stack.data + (ClusterNumber() * stack.matrix_step);
}

// c + a b.
template <class T>
__device__ T PlusProduct(T c, T a, T b) {
  return MinusProduct(c, -a, b);
}

// Calls visit(i, packs) for this lane's packs of the columns, whose first row is i.
template <class T, class Visit>
__device__ void SweepColumns(T* columns, int stride, int height, Visit visit) {
  constexpr int kDepth = kSweepDepth<T>;
#pragma unroll 1
  for (int top = static_cast<int>(threadIdx.x % kWarp) * Pack<T>::kSize; top < height;
       top += kDepth * kSweptRows<T>) {
    Pack<T> packs[kDepth][kSweptColumns];
#pragma unroll
    for (int p = 0; p < kDepth; ++p) {
      const int i = top + (p * kSweptRows<T>);
      if (p > 0 && i >= height) break;
#pragma unroll
      for (int j = 0; j < kSweptColumns; ++j) packs[p][j] = PackAt(columns + i + (j * stride));
    }
#pragma unroll
    for (int p = 0; p < kDepth; ++p) {
      const int i = top + (p * kSweptRows<T>);
      if (p == 0 || i < height) visit(i, packs[p]);
    }
  }
}

// Adds each column's conjugate times v to its total.
template <class T>
__device__ void AddAlongColumns(const Pack<T> (&columns)[kSweptColumns], Pack<T> v,
                                T (&totals)[kSweptColumns]) {
#pragma unroll
  for (int j = 0; j < kSweptColumns; ++j) {
#pragma unroll
    for (int i = 0; i < Pack<T>::kSize; ++i) {
      totals[j] = PlusProduct(totals[j], Conj(columns[j].at[i]), v.at[i]);
    }
  }
}

// Adds the columns, each times its factor, to `sums`.
template <class T>
__device__ void AddAlongRows(const Pack<T> (&columns)[kSweptColumns], T* factors, Pack<T>& sums) {
  constexpr int kPack = Pack<T>::kSize;
  Pack<T> own = sums;
#pragma unroll
  for (int left = 0; left < kSweptColumns; left += kPack) {
    const Pack<T> some = PackAt(factors + left);
#pragma unroll
    for (int k = 0; k < kPack * kPack; ++k) {
      T& sum = own.at[k % kPack];
      sum = PlusProduct(sum, columns[left + (k / kPack)].at[k % kPack], some.at[k / kPack]);
    }
  }
  sums = own;
}

// Adds up and clears one row of the warps' sums, which have a column each.
template <class T>
__device__ T TakeSums(T* row, int rows, int warps) {
  T sum(0);
#pragma unroll 4
  for (int warp = 0; warp < warps; ++warp) {
    sum = sum + row[warp * rows];
    row[warp * rows] = T(0);
  }
  return sum;
}

// The lanes that TotalOfColumns gives each column.
inline constexpr int kLanesPerColumn = kWarp / kSweptColumns;

__device__ inline int ColumnOfLane() {
  return static_cast<int>(threadIdx.x % kWarp) / kLanesPerColumn;
}
__device__ inline bool LeadsColumn() { return threadIdx.x % kLanesPerColumn == 0; }

// Adds up each of `sums` over the warp, and returns that of ColumnOfLane(). Lanes
// trade half of what they hold at each step, which takes a quarter of the shuffles of plain sums.
template <class T>
__device__ T TotalOfColumns(T (&sums)[kSweptColumns]) {
  const auto across = [](T value, int distance) {
    return Shuffle(value,
                   [&](unsigned word) { return __shfl_xor_sync(kWholeWarp, word, distance); });
  };
#pragma unroll
  for (int half = kSweptColumns / 2; half > 0; half /= 2) {
    const bool upper = (threadIdx.x & (half * kLanesPerColumn)) != 0;
#pragma unroll
    for (int j = 0; j < kSweptColumns / 2; ++j) {
      if (j >= half) continue;
      const T kept = upper ? sums[j + half] : sums[j];
      sums[j] = kept + across(upper ? sums[j] : sums[j + half], half * kLanesPerColumn);
    }
  }
  T total = sums[0];
#pragma unroll
  for (int distance = kLanesPerColumn / 2; distance > 0; distance /= 2) {
    total = total + across(total, distance);
  }
  return total;
}

// Calls visit(item) for a warp's share of `count` items. They are dealt there and back, which is
// fair if they get ever shorter.
template <class Visit>
__device__ void DealToWarps(int count, Visit visit) {
  const int warps = static_cast<int>(blockDim.x / kWarp);
  int place = static_cast<int>(threadIdx.x / kWarp);
#pragma unroll 1
  for (int first = 0; first + place < count; first += warps, place = warps - 1 - place) {
    visit(first + place);
  }
}

template <class Visit>
__device__ void DealToThreads(int count, Visit visit) {
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) {
    visit(i);
  }
}

// Gives every thread the block's sum, and syncs. `parts` has kMostReducingWarps entries, which are
// zero for absent warps, and may be used again after one more barrier.
template <class R>
__device__ R TotalOfBlock(R own, R* parts) {
  own = JoinWarp(own, Plus());
  if (threadIdx.x % kWarp == 0) parts[threadIdx.x / kWarp] = own;
  __syncthreads();
  R total = 0;
#pragma unroll 1
  for (int first = 0; first * kWarp < static_cast<int>(blockDim.x); first += Pack<R>::kSize) {
    const Pack<R> pack = PackAt(parts + first);
#pragma unroll
    for (const R part : pack.at) total += part;
  }
  return total;
}

// For a column of a normalized matrix. A tail whose squares underflow is dropped.
template <class T>
__device__ Reflector<T> ReflectorOrNone(T head, Real<T> tail_square) {
  if (!IsSafeSquare(Square(head) + tail_square)) return {T(0), Re(head), T(0)};
  return ReflectorFor(head, tail_square);
}

}  // namespace linalgd::cuda
