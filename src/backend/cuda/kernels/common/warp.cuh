// Exchanges of any plain value within a warp, all of whose lanes take part.
#pragma once

#include <cstring>

#include "backend/cuda/kernels/common/launch.cuh"

namespace linalgd::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// `move` is the intrinsic for one word.
template <class V, class Move>
__device__ V Shuffle(V value, Move move) {
  unsigned words[sizeof(V) / sizeof(unsigned)];
  memcpy(words, &value, sizeof(V));
#pragma unroll
  for (unsigned& word : words) word = move(word);
  memcpy(&value, words, sizeof(V));
  return value;
}

template <class V>
__device__ V FromLane(int source, V value, int width = kWarp) {
  return Shuffle(value,
                 [&](unsigned word) { return __shfl_sync(kWholeWarp, word, source, width); });
}

__device__ inline int LaneOfThread() { return static_cast<int>(threadIdx.x % kWarp); }
// The shuffle tells the compiler that the lanes agree, so that it guards no branch on this.
__device__ inline int WarpOfThread() { return FromLane(0, static_cast<int>(threadIdx.x / kWarp)); }
__device__ inline int WarpsOfBlock() { return static_cast<int>(blockDim.x / kWarp); }

// Joins the lanes whose numbers are equal modulo `ways`. Each of them gets the result.
template <class V, class Join>
__device__ V JoinWarp(V value, Join join, int ways = 1) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    if (distance < ways) break;
    const auto exchange = [&](unsigned word) {
      return __shfl_xor_sync(kWholeWarp, word, distance);
    };
    value = join(value, Shuffle(value, exchange));
  }
  return value;
}

// The largest of the values of N neighbouring lanes.
template <int N>
__device__ unsigned LargestOfLanes(unsigned value) {
#pragma unroll
  for (int distance = N / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
template <>
__device__ inline unsigned LargestOfLanes<kWarp>(unsigned value) {
  return __reduce_max_sync(kWholeWarp, value);
}
#endif

// The leading bits of a magnitude, which order as it does, and the rest.
__device__ inline unsigned Key(float magnitude) { return __float_as_uint(magnitude) & 0x7fffffff; }
__device__ inline unsigned Key(double magnitude) { return __double2hiint(magnitude) & 0x7fffffff; }
__device__ inline unsigned RestOfKey(float /*magnitude*/) { return 0; }
__device__ inline unsigned RestOfKey(double magnitude) { return __double2loint(magnitude); }

}  // namespace linalgd::cuda
