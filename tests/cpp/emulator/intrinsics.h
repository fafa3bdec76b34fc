// The part of CUDA C++ that our kernels use. It is included before each of their files.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "tests/cpp/emulator/threads.h"

#define __device__
#define __global__

#define __launch_bounds__(...)
#define __maxnreg__(...)
#define threadIdx ::linalgd::emulator::place.thread
#define blockIdx ::linalgd::emulator::place.block
#define blockDim ::linalgd::emulator::place.block_size
#define gridDim ::linalgd::emulator::place.grid_size

namespace linalgd::cuda {

using emulator::Barrier;

inline void __syncthreads() { emulator::Wait(Barrier::kBlock); }
inline void __syncwarp() { emulator::Wait(Barrier::kWarp); }

inline unsigned __shfl_sync(unsigned /*mask*/, unsigned word, int source, int width) {
  const unsigned first = threadIdx.x % emulator::kLanes / width * width;
  return emulator::Exchange(Barrier::kShuffle, word)[first + (source % width)];
}

template <class Integer>
Integer __shfl_xor_sync(unsigned mask, Integer value, int distance) {
  const int source = static_cast<int>(threadIdx.x % emulator::kLanes) ^ distance;
  Integer result = __shfl_sync(mask, static_cast<unsigned>(value), source, emulator::kLanes);
  if constexpr (sizeof(Integer) > sizeof(unsigned)) {
    result |= Integer{__shfl_sync(mask, value >> 32, source, emulator::kLanes)} << 32;
  }
  return result;
}

inline unsigned __ballot_sync(unsigned /*mask*/, bool condition) {
  const unsigned* votes = emulator::Exchange(Barrier::kVote, condition ? 1 : 0);
  unsigned bits = 0;
  for (int lane = 0; lane < emulator::kLanes; ++lane) bits |= votes[lane] << lane;
  return bits;
}
inline bool __any_sync(unsigned mask, bool condition) {
  return __ballot_sync(mask, condition) != 0;
}

// Only one thread runs at a time.
inline unsigned atomicAdd(unsigned* place, unsigned value) {
  return std::exchange(*place, *place + value);
}
inline unsigned atomicMax(unsigned* place, unsigned value) {
  return std::exchange(*place, *place < value ? value : *place);
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __ffs(unsigned bits) { return bits == 0 ? 0 : std::countr_zero(bits) + 1; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t{a} * b) >> 32; }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline double __hiloint2double(unsigned high, unsigned low) {
  return std::bit_cast<double>((uint64_t{high} << 32) | low);
}
inline int __double2hiint(double x) { return static_cast<int>(std::bit_cast<uint64_t>(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(std::bit_cast<uint64_t>(x)); }

template <class Integer>
Integer min(Integer a, Integer b) {
  return a < b ? a : b;
}
template <class Integer>
Integer max(Integer a, Integer b) {
  return a < b ? b : a;
}

}  // namespace linalgd::cuda
