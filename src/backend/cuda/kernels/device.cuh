// A lane of a GPU, as a Device for the routines.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "backend/cuda/context.h"
#include "backend/cuda/libraries.h"
#include "core/shape.h"

namespace linalgd::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;
inline constexpr int kBlock = 256;

inline void CheckLaunch() { Check(cudaGetLastError(), "a kernel launch"); }

// A grid of bounded size, whose threads stride over the rest.
inline unsigned BlocksFor(int64_t threads) {
  return static_cast<unsigned>(std::min<int64_t>(CeilDiv(threads, kBlock), 1 << 16));
}

__device__ inline int64_t ThreadNumber() { return int64_t{blockIdx.x} * kBlock + threadIdx.x; }
__device__ inline int64_t ThreadCount() { return int64_t{gridDim.x} * kBlock; }

// A shuffle of any plain value; `move` is the intrinsic for one word.
template <class V, class Move>
__device__ V Shuffle(V value, Move move) {
  unsigned words[sizeof(V) / sizeof(unsigned)];
  memcpy(words, &value, sizeof(V));
#pragma unroll
  for (unsigned& word : words) word = move(word);
  memcpy(&value, words, sizeof(V));
  return value;
}

// Every lane gets the result.
template <class V, class Join>
__device__ V JoinWarp(V value, Join join) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const auto exchange = [&](unsigned word) {
      return __shfl_xor_sync(kWholeWarp, word, distance);
    };
    value = join(value, Shuffle(value, exchange));
  }
  return value;
}

template <class Visit>
__global__ void ForEachKernel(int64_t total, int64_t rows, int64_t cols, const Visit visit) {
  for (int64_t k = ThreadNumber(); k < total; k += ThreadCount()) {
    // The compiler divides in 32 bits where the values allow it.
    const uint64_t column = static_cast<uint64_t>(k) / static_cast<uint64_t>(rows);
    const uint64_t b = column / static_cast<uint64_t>(cols);
    visit(b, k - column * rows, column - b * cols);
  }
}

// How a reduction is spread: `lanes` threads, one or a warp, take each of an item's `parts`.
struct Spread {
  int64_t count;
  int64_t length;
  int64_t parts;
  int lanes;
};

// Joins terms, or else the `joined` parts of an earlier pass. With several parts it writes those
// to `partial`.
template <class V, class Term, class Join, class Finish>
__global__ void ReduceKernel(Spread spread, V start, const Term term, const Join join,
                             const Finish finish, const V* joined, V* partial) {
  const int lane = threadIdx.x % spread.lanes;
  const int64_t run = (spread.length + spread.parts - 1) / spread.parts;
  for (int64_t item = ThreadNumber() / spread.lanes; item < spread.count * spread.parts;
       item += ThreadCount() / spread.lanes) {
    const int64_t b = item / spread.parts;
    const int64_t first = (item - b * spread.parts) * run;
    const int64_t end = min(first + run, spread.length);
    V value = start;
    for (int64_t k = first + lane; k < end; k += spread.lanes) {
      value = join(value, joined != nullptr ? joined[b * spread.length + k] : V(term(b, k)));
    }
    if (spread.lanes == kWarp) value = JoinWarp(value, join);
    if (lane != 0) continue;
    if (spread.parts == 1) {
      finish(b, value);
    } else {
      partial[item] = value;
    }
  }
}

class Device {
 public:
  // cuBLAS documents a layout of its own for the factors of a singular matrix.
  static constexpr bool kFactorsSingularMatrices = false;

  template <class T>
  using Blas = Cublas<T>;
  template <class T>
  using Factor = Factorizations<T>;
  template <class T>
  using Spectral = Eigensolvers<T>;

  explicit Device(Context& context) : context_(context) {}
  // The library wrappers are made from this.
  operator Context&() const { return context_; }

  std::byte* Allocate(int64_t bytes) { return context_.Allocate(bytes); }
  void Download(void* to, const void* from, size_t bytes) { context_.Download(to, from, bytes); }
  void Upload(void* to, const void* from, size_t bytes) { context_.Upload(to, from, bytes); }

  template <class Visit>
  void ForEach(int64_t count, int64_t rows, int64_t cols, Visit visit) {
    const int64_t total = count * rows * cols;
    if (total == 0) return;
    ForEachKernel<<<BlocksFor(total), kBlock, 0, context_.stream()>>>(total, rows, cols, visit);
    CheckLaunch();
  }

  template <class V, class Term, class Join, class Finish>
  void Reduce(int64_t count, int64_t length, V start, Term term, Join join, Finish finish) {
    constexpr int64_t kTermsPerPart = 4096;
    constexpr int64_t kMostParts = 8192;
    if (count == 0) return;
    const auto launch = [&](Spread spread, const V* joined, V* partial) {
      const unsigned blocks = BlocksFor(spread.count * spread.parts * spread.lanes);
      ReduceKernel<<<blocks, kBlock, 0, context_.stream()>>>(spread, start, term, join, finish,
                                                             joined, partial);
      CheckLaunch();
    };
    const int64_t parts = std::clamp<int64_t>(length / kTermsPerPart, 1, kMostParts);
    V* partial = parts > 1 ? reinterpret_cast<V*>(Allocate(count * parts * sizeof(V))) : nullptr;
    launch({count, length, parts, length < kWarp ? 1 : kWarp}, nullptr, partial);
    if (parts > 1) launch({count, parts, 1, kWarp}, partial, nullptr);
  }

 private:
  Context& context_;
};

}  // namespace linalgd::cuda
