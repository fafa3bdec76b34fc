// A strip is a few neighbouring columns of a matrix, in one warp's registers. Lane i has rows i,
// i + 32 and so on, each in a slot. Loops over slots and columns must be unrolled.
#pragma once

#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/screen.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// A complex entry takes four times the arithmetic, so fewer columns repay what a strip reads.
template <class T>
inline constexpr int kStripWidth = kIsComplex<T> ? 4 : 8;

// One row of a strip. It moves a pack at a time, and only the packs that hold its first `width`
// entries.
template <class T>
struct StripRow {
  static constexpr int kWidth = kStripWidth<T>;
  static constexpr int kPack = Pack<T>::kSize;

  T at[kWidth];

  __device__ T& operator[](int j) { return at[j]; }

  // The packs lie `step` entries apart.
  __device__ void Read(T* from, int width = kWidth, int step = kPack) {
#pragma unroll
    for (int p = 0; p < kWidth / kPack; ++p) {
      if (p > 0 && p * kPack >= width) continue;
      const Pack<T> pack = PackAt(from + (p * step));
#pragma unroll
      for (int k = 0; k < kPack; ++k) at[(p * kPack) + k] = pack.at[k];
    }
  }
  __device__ void Write(T* to, int width = kWidth, int step = kPack) const {
#pragma unroll
    for (int p = 0; p < kWidth / kPack; ++p) {
      if (p > 0 && p * kPack >= width) continue;
      Pack<T> pack;
#pragma unroll
      for (int k = 0; k < kPack; ++k) pack.at[k] = at[(p * kPack) + k];
      PackAt(to + (p * step)) = pack;
    }
  }
  __device__ void Clear() {
#pragma unroll
    for (T& entry : at) entry = T(0);
  }
};

// The warps of a block take the strips in turn, and finish one between two barriers:
//
//   work.Take(strip)            brings it into registers
//   work.Apply(earlier, strip)  for each earlier strip in order, once that is finished
//   work.Finish(strip)          shows it to the block
//
// Only the first `sources` strips are finished and applied. A warp spreads what it has to apply
// evenly over the turns before its own, so that just one Apply is left for that. It syncs.
template <class Work>
__device__ void Relay(int strips, int sources, Work& work) {
  int turn = 0;
#pragma unroll 1
  for (int strip = WarpOfThread(); strip < strips; strip += WarpsOfBlock()) {
    work.Take(strip);
    int applied = 0;
#pragma unroll 1
    for (; turn <= strip; ++turn) {
      const int ready = min(turn, sources);
#pragma unroll 1
      for (int due = strip - applied; due > 0 && applied < ready; due -= strip - turn) {
        work.Apply(applied++, strip);
      }
      if (turn == strip && strip < sources) work.Finish(strip);
      __syncthreads();
    }
  }
#pragma unroll 1
  for (; turn < strips; ++turn) __syncthreads();
}

}  // namespace linalgd::cuda
