// What the small kernels share. A group of N lanes serves one matrix of order up to N, and has a
// tile of shared memory through which rows are transposed and broadcast.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/cuda/kernels/device.cuh"
#include "backend/stack.h"

namespace linalgd::cuda {

// As many entries as one instruction moves.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  T at[kSize];
};

template <class T, int N>
struct Tile {
  static constexpr int kPack = Pack<T>::kSize;

  // The spare pack spreads the rows over the banks, and has room for a right-hand side.
  Pack<T> packs[N][N / kPack + 1];
  int order[N];  // The row of the input that each row of the factors came from.

  __device__ T& operator()(int i, int j) { return packs[i][j / kPack].at[j % kPack]; }

  // Calls visit(j, entry) for entries first..last of row i, a pack at a time. Loops around these
  // methods must be unrolled, so that the callers' arrays stay in registers.
  template <class Visit>
  __device__ void Scan(int i, int first, int last, Visit visit) const {
#pragma unroll
    for (int p = 0; p < N / kPack; ++p) {
      if (p < first / kPack || p * kPack > last) continue;
      const Pack<T> pack = packs[i][p];
#pragma unroll
      for (int k = 0; k < kPack; ++k) {
        const int j = p * kPack + k;
        if (j >= first && j <= last) visit(j, pack.at[k]);
      }
    }
  }
  __device__ void Read(int i, T (&row)[N]) const {
    Scan(i, 0, N - 1, [&](int j, T entry) { row[j] = entry; });
  }
  // From the pack that holds entry `first` on.
  __device__ void Write(int i, const T (&row)[N], int first = 0) {
#pragma unroll
    for (int p = 0; p < N / kPack; ++p) {
      if (p < first / kPack) continue;
      Pack<T> pack;
#pragma unroll
      for (int k = 0; k < kPack; ++k) pack.at[k] = row[p * kPack + k];
      packs[i][p] = pack;
    }
  }
};

// As many threads as keep a block's tiles within the 48 KiB that every card gives.
template <class T, int N>
inline constexpr int kGroupThreads = sizeof(Tile<T, N>) * (128 / N) <= (48 << 10) ? 128 : 64;

// These kernels wait on latency, so they need many warps. This keeps the compiler to the registers
// that a row takes and `kSpare` more.
template <class T, int N, int kSpare>
inline constexpr int kGroupBlocks =
    std::min<int>(65536 / (kGroupThreads<T, N> * (N * sizeof(T) / 4 + kSpare)), 8);

template <int N>
__device__ unsigned GroupMax(unsigned value) {
#pragma unroll
  for (int distance = N / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
template <>
__device__ inline unsigned GroupMax<kWarp>(unsigned value) {
  return __reduce_max_sync(kWholeWarp, value);
}
#endif

// All lanes of a warp run in step, so a group beyond the end of the batch repeats the last matrix
// and writes nothing.
template <class T, int N>
struct Group {
  int lane;
  int64_t b;
  bool live;
  Tile<T, N>& tile;

  __device__ static Group Mine(int64_t count) {
    constexpr int kGroups = kGroupThreads<T, N> / N;
    __shared__ Tile<T, N> tiles[kGroups];
    const int64_t b = int64_t{blockIdx.x} * kGroups + threadIdx.x / N;
    return {static_cast<int>(threadIdx.x % N), min(b, count - 1), b < count,
            tiles[threadIdx.x / N]};
  }

  // A bit for each lane of the group in which `condition` holds.
  __device__ unsigned Vote(bool condition) const {
    const unsigned votes = __ballot_sync(kWholeWarp, condition);
    if constexpr (N == kWarp) {
      return votes;
    } else {
      return votes >> (threadIdx.x % kWarp - lane) & ((1U << N) - 1);
    }
  }

  template <class V>
  __device__ V From(int source, V value) const {
    return Shuffle(value, [&](unsigned word) { return __shfl_sync(kWholeWarp, word, source, N); });
  }

  // Reads `part` of a row-major matrix, a lane to a column, with zeros for all else. All loads are
  // issued before any is used. Returns whether the entries of this lane are finite.
  __device__ bool LoadColumn(const Stack<T>& a, Part part, T (&column)[N]) const {
    const int rows = static_cast<int>(a.rows);
    const int cols = static_cast<int>(a.cols);
    const int first = part.above ? 0 : lane + (part.diagonal == Part::kOnes);
    const int end = part.below ? rows : lane + (part.diagonal != Part::kOnes);
    const T* source = a.Matrix(b) + lane;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      column[i] = lane < cols && i >= first && i < end ? source[i * cols] : T(0);
    }
    bool finite = true;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (kIsComplex<T> && part.diagonal == Part::kReal && i == lane) column[i] = Re(column[i]);
      finite &= IsFinite(column[i]);
    }
    return finite;
  }

  // Fills the output of a failed matrix, over whatever the group wrote there.
  __device__ void BlankIf(bool failed, const Stack<T>& out) const {
    __syncwarp();
    if (!failed || !live) return;
    for (int k = lane; k < out.rows * out.cols; k += N) out.Matrix(b)[k] = Blank<T>();
  }
};

// Calls `launch(std::integral_constant<int, N>, blocks, threads)` for the least N that fits.
template <class T, int N = 4, class Launch>
void LaunchGroups(int64_t order, int64_t count, Launch launch) {
  if constexpr (N < kWarp) {
    if (order > N) return LaunchGroups<T, 2 * N>(order, count, launch);
  }
  constexpr int kThreads = kGroupThreads<T, N>;
  launch(std::integral_constant<int, N>(), Narrow(CeilDiv(count, kThreads / N)), kThreads);
  CheckLaunch();
}

}  // namespace linalgd::cuda
