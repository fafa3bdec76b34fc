// What the small kernels share. A group of lanes serves one matrix of order up to N, and has a tile
// of shared memory through which rows are transposed and broadcast.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/common/lane_solve.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/stack.h"
#include "core/shape.h"

namespace linalgd::cuda {

// Each lane has a row, but only the first N have a column.
template <class T, int N>
struct Tile {
  PackedLine<T, N> rows[kLanesFor<N>];  // Entry N of a row has room for a right-hand side.
  int order[kLanesFor<N>];  // The row of the input that each row of the factors came from.

  __device__ T& operator()(int i, int j) { return rows[i][j]; }
};

// As many threads as keep a block's tiles within the 48 KiB that every card gives.
template <class T, int N>
inline constexpr int kGroupThreads =
    sizeof(Tile<T, N>) * (128 / kLanesFor<N>) <= kSharedBytesOfEveryCard ? 128 : 64;

// These kernels wait on latency, so they need many warps. This keeps the compiler to the registers
// that a row takes and `kSpare` more.
template <class T, int N, int kSpare>
inline constexpr int kGroupBlocks =
    std::min<int>(65536 / (kGroupThreads<T, N> * (N * sizeof(T) / 4 + kSpare)), 8);

// All lanes of a warp run in step, so a group beyond the end of the batch repeats the last matrix
// and writes nothing.
template <class T, int N>
struct Group {
  static constexpr int kLanes = kLanesFor<N>;

  int lane;
  int64_t b;
  bool live;
  Tile<T, N>& tile;

  __device__ static Group Mine(int64_t count) {
    constexpr int kGroups = kGroupThreads<T, N> / kLanes;
    auto* tiles = reinterpret_cast<Tile<T, N>*>(DynamicShared());
    const int64_t b = int64_t{blockIdx.x} * kGroups + threadIdx.x / kLanes;
    return {static_cast<int>(threadIdx.x % kLanes), min(b, count - 1), b < count,
            tiles[threadIdx.x / kLanes]};
  }

  // A bit for each lane of the group in which `condition` holds.
  __device__ unsigned Vote(bool condition) const {
    const unsigned votes = __ballot_sync(kWholeWarp, condition);
    if constexpr (kLanes == kWarp) {
      return votes;
    } else {
      return votes >> (threadIdx.x % kWarp - lane) & ((1U << kLanes) - 1);
    }
  }

  template <class V>
  __device__ V From(int source, V value) const {
    return FromLane(source, value, kLanes);
  }

  // A bit for each row in which this lane's column has an entry of `pattern`.
  __device__ unsigned RowsOf(const Stack<T>& a, Pattern pattern) const {
    const unsigned all = kWholeWarp >> (kWarp - static_cast<int>(a.rows));
    const unsigned own = 1U << lane;
    const unsigned rows = (pattern.above ? own - 1 : 0) |
                          (pattern.diagonal != Pattern::kOnes ? own : 0) |
                          (pattern.below ? ~((own - 1) | own) : 0);
    return lane < a.cols ? rows & all : 0;
  }

  // Reads `pattern` of a row-major matrix, a lane to a column, with zeros for all else. All loads
  // are issued before any is used. Returns whether the entries of this lane are finite.
  __device__ bool LoadColumn(const Stack<T>& a, Pattern pattern, T (&column)[N]) const {
    const int cols = static_cast<int>(a.cols);
    const unsigned wanted = RowsOf(a, pattern);
    const T* source = Settled(a.Matrix(b) + lane);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      column[i] = (wanted & (1U << i)) != 0 ? *source : T(0);
      source = Settled(source + cols);
    }
    bool finite = true;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (kIsComplex<T> && pattern.diagonal == Pattern::kReal && i == lane)
        column[i] = Re(column[i]);
      finite &= IsFinite(column[i]);
    }
    return finite;
  }

  // Writes this lane's column of a row-major matrix, as entry(i), or blanks.
  template <class Entry>
  __device__ void StoreColumn(const Stack<T>& out, bool blank, Entry entry) const {
    const int rows = static_cast<int>(out.rows);
    const int cols = static_cast<int>(out.cols);
    if (!live || lane >= cols) return;
    T* target = Settled(out.Matrix(b) + lane);
    if (blank) {
#pragma unroll 1
      for (int i = 0; i < rows; ++i) target[i * cols] = Blank<T>();
      return;
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < rows) *target = entry(i);
      target = Settled(target + cols);
    }
  }

  // Fills the output of a failed matrix, over whatever the group wrote there.
  __device__ void BlankIf(bool failed, const Stack<T>& out) const {
    __syncwarp();
    if (!failed || !live) return;
    for (int k = lane; k < out.rows * out.cols; k += kLanes) out.Matrix(b)[k] = Blank<T>();
  }
};

// Calls `launch(std::integral_constant<int, N>, grid)` for the least N of the list that fits.
template <class T, int N, int... kLarger, class Launcher>
void LaunchGroups(int64_t order, int64_t count, Launcher launch) {
  if constexpr (sizeof...(kLarger) > 0) {
    if (order > N) return LaunchGroups<T, kLarger...>(order, count, launch);
  }
  constexpr int kGroups = kGroupThreads<T, N> / kLanesFor<N>;
  launch(std::integral_constant<int, N>(),
         Grid{CeilDiv(count, kGroups), kGroupThreads<T, N>, kGroups * sizeof(Tile<T, N>)});
}

}  // namespace linalgd::cuda
