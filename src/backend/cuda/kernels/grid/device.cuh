// A lane of a GPU, as a Device for the routines.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/cuda/primitives.h"
#include "core/shape.h"

namespace linalgd::cuda {

inline constexpr int kBlock = 256;

// A grid of bounded size, whose threads stride over the rest.
inline Grid GridFor(int64_t threads) {
  return {std::min<int64_t>(CeilDiv(threads, kBlock), 1 << 16), kBlock};
}

__device__ inline int64_t ThreadNumber() { return int64_t{blockIdx.x} * kBlock + threadIdx.x; }
__device__ inline int64_t ThreadCount() { return int64_t{gridDim.x} * kBlock; }

template <class Visit>
__global__ void ForEachKernel(int64_t total, int64_t rows, int64_t cols, const Visit visit) {
  for (int64_t k = ThreadNumber(); k < total; k += ThreadCount()) {
    // The compiler divides in 32 bits where the values allow it.
    const uint64_t column = static_cast<uint64_t>(k) / static_cast<uint64_t>(rows);
    const uint64_t b = column / static_cast<uint64_t>(cols);
    visit(b, k - column * rows, column - b * cols);
  }
}

// A warp looks at 32 parts of matrices, and then goes through those that are wanted.
template <class Wanted, class Visit>
__global__ void ForEachIfKernel(int64_t count, int64_t length, int64_t parts, const Wanted wanted,
                                const Visit visit) {
  const int lane = threadIdx.x % kWarp;
  const int64_t run = (length + parts - 1) / parts;
  for (int64_t first = ThreadNumber() - lane; first < count * parts; first += ThreadCount()) {
    const bool own = first + lane < count * parts && wanted((first + lane) / parts);
    for (unsigned left = __ballot_sync(kWholeWarp, own); left != 0; left &= left - 1) {
      const int64_t item = first + __ffs(left) - 1;
      const int64_t start = item % parts * run;
      for (int64_t k = start + lane; k < min(start + run, length); k += kWarp)
        visit(item / parts, k);
    }
  }
}

// A block takes a square of a matrix, and turns it in shared memory if reads and writes cross.
template <class V, class Read, class Write>
__global__ void MoveKernel(int64_t rows, int64_t cols, unsigned down, unsigned across,
                           bool crosswise, const Read read, const Write write) {
  constexpr int kWarps = kBlock / kWarp;
  auto* square = reinterpret_cast<V(*)[kWarp + 1]>(DynamicShared());
  const unsigned strip = blockIdx.x / down;
  const int64_t b = strip / across;
  const int64_t top = int64_t{blockIdx.x % down} * kWarp;
  const int64_t left = int64_t{strip % across} * kWarp;
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  V values[kWarp / kWarps] = {};
#pragma unroll
  for (int k = 0; k < kWarp / kWarps; ++k) {
    const int64_t i = top + (crosswise ? warp + (k * kWarps) : lane);
    const int64_t j = left + (crosswise ? lane : warp + (k * kWarps));
    if (i < rows && j < cols) values[k] = read(b, i, j);
  }
  if (crosswise) {
#pragma unroll
    for (int k = 0; k < kWarp / kWarps; ++k) square[warp + (k * kWarps)][lane] = values[k];
    __syncthreads();
  }
#pragma unroll
  for (int k = 0; k < kWarp / kWarps; ++k) {
    const int j = warp + (k * kWarps);
    if (top + lane < rows && left + j < cols) {
      write(b, top + lane, left + j, crosswise ? square[lane][j] : values[k]);
    }
  }
}

template <class Read, class Write>
struct MoveEach {
  Read read;
  Write write;

  __device__ void operator()(int64_t b, int64_t i, int64_t j) const {
    write(b, i, j, read(b, i, j));
  }
};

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
#pragma unroll 4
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
  // cuSOLVER has given singular matrices pivots that are out of range (PyTorch issue 53879).
  static constexpr bool kFactorsSingularMatrices = false;
  static constexpr bool kHasLapacksEigensolvers = false;

  template <class T>
  using Primitives = cuda::Primitives<T>;

  explicit Device(Context& context) : context_(context) {}
  // Primitives are made from this.
  operator Context&() const { return context_; }

  void Distrust() { context_.untrusted = true; }

  std::byte* Allocate(int64_t bytes) { return context_.Allocate(bytes); }
  void Download(void* to, const void* from, size_t bytes) { context_.Download(to, from, bytes); }
  void Upload(void* to, const void* from, size_t bytes) { context_.Upload(to, from, bytes); }

  template <class Visit>
  void ForEach(int64_t count, int64_t rows, int64_t cols, Visit visit) {
    const int64_t total = count * rows * cols;
    if (total == 0) return;
    Launch(context_, ForEachKernel<Visit>, GridFor(total), total, rows, cols, visit);
  }

  template <class Wanted, class Visit>
  void ForEachIf(int64_t count, int64_t length, Wanted wanted, Visit visit) {
    constexpr int64_t kEntriesPerPart = 512;
    const int64_t parts = CeilDiv(length, kEntriesPerPart);
    if (count * parts == 0) return;
    Launch(context_, ForEachIfKernel<Wanted, Visit>, GridFor(count * parts), count, length, parts,
           wanted, visit);
  }

  template <class V, class Read, class Write>
  void Move(int64_t count, int64_t rows, int64_t cols, bool crosswise, Read read, Write write) {
    // A smaller matrix would leave most of a square's threads idle.
    constexpr int64_t kLeastSide = 24;
    if (count == 0 || std::min(rows, cols) < kLeastSide) {
      return ForEach(count, rows, cols, MoveEach<Read, Write>{read, write});
    }
    const int down = Narrow(CeilDiv(rows, kWarp));
    const int across = Narrow(CeilDiv(cols, kWarp));
    Launch(context_, MoveKernel<V, Read, Write>,
           {count * down * across, kBlock, kWarp * (kWarp + 1) * sizeof(V)}, rows, cols, down,
           across, crosswise, read, write);
  }

  template <class V, class Term, class Join, class Finish>
  void Reduce(int64_t count, int64_t length, V start, Term term, Join join, Finish finish) {
    constexpr int64_t kTermsPerPart = 4096;
    constexpr int64_t kMostParts = 8192;
    if (count == 0) return;
    const auto launch = [&](Spread spread, const V* joined, V* partial) {
      Launch(context_, ReduceKernel<V, Term, Join, Finish>,
             GridFor(spread.count * spread.parts * spread.lanes), spread, start, term, join, finish,
             joined, partial);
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

// Instantiates one of routines/families/ for the four types.
#define LINALGD_INSTANTIATE_FAMILY(Family)                                  \
  namespace linalgd::routines {                                             \
  template Routine<cuda::Device> Family<float, cuda::Device>(Op);           \
  template Routine<cuda::Device> Family<double, cuda::Device>(Op);          \
  template Routine<cuda::Device> Family<Complex<float>, cuda::Device>(Op);  \
  template Routine<cuda::Device> Family<Complex<double>, cuda::Device>(Op); \
  }                                                                         \
  static_assert(true)
