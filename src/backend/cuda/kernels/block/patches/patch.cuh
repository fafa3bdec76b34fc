// A patch is 8 x 8 real entries in a warp's registers, as the tensor cores take and give them. So
// one product feeds the next with no exchange between lanes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/cuda/kernels/block/strips/strip.cuh"
#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/tensor_cores.cuh"

namespace linalgd::cuda {

// Four neighbouring lanes share a column, and each has a pair of neighbouring entries.
inline constexpr int kPatchSide = 8;
inline constexpr int kPatchPairs = kPatchSide / 2;

LINALGD_HD inline int PatchesFor(int length) { return (length + kPatchSide - 1) / kPatchSide; }
__device__ inline int PatchCol() { return LaneOfThread() / kPatchPairs; }
__device__ inline int PatchPair() { return LaneOfThread() % kPatchPairs; }
__device__ inline int PatchRow(int e) { return (2 * PatchPair()) + e; }

// A float32 as the sum of two numbers that the tensor cores can take, which lose less than its last
// bit.
struct Halves {
  float high;
  float low;
};

__device__ inline Halves HalvesOf(float x) {
  const float high = __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000);
  return {high, x - high};
}

template <class R>
struct alignas(2 * sizeof(R)) Patch {
  R at[2];

  // With value(e) for each of the lane's entries.
  template <class Value>
  __device__ static Patch Of(Value value) {
    return {{static_cast<R>(value(0)), static_cast<R>(value(1))}};
  }
  __device__ static Patch Identity() {
    return Of([](int e) { return PatchRow(e) == PatchCol() ? 1 : 0; });
  }
  __device__ Patch Upper() const {
    return Of([&](int e) { return PatchRow(e) <= PatchCol() ? at[e] : 0; });
  }
  __device__ Patch operator-() const { return {{-at[0], -at[1]}}; }

  // Adds left^T right.
  __device__ void Add(const Patch& left, const Patch& right) {
    if constexpr (std::is_same_v<R, double>) {
      AddOnTensorCores(right.at[0], left.at[0], at);
      AddOnTensorCores(right.at[1], left.at[1], at);
    } else {
      // All four products of halves. The tensor cores truncate, so the running sum stays outside.
      const Halves a[2] = {HalvesOf(right.at[0]), HalvesOf(right.at[1])};
      const Halves b[2] = {HalvesOf(left.at[0]), HalvesOf(left.at[1])};
      const float stacked[4] = {a[0].high, a[0].low, a[1].high, a[1].low};
      float sums[4] = {};
      AddShortOnTensorCores(stacked, b[0].low, b[1].low, sums);
      AddShortOnTensorCores(stacked, b[0].high, b[1].high, sums);
      at[0] += sums[0] + sums[2];
      at[1] += sums[1] + sums[3];
    }
  }
};

// The sum over the lanes of a column.
__device__ inline float ColumnTotal(float part) {
  part += FromLane(LaneOfThread() ^ 1, part);
  return part + FromLane(LaneOfThread() ^ 2, part);
}
// A product with ones takes less time than shuffles.
__device__ inline double ColumnTotal(double part) {
  double sums[2] = {};
  AddOnTensorCores(part, 1.0, sums);
  return sums[0];
}

// A patch in shared memory. Its pairs are so ordered that the lanes meet different banks, whether
// they read it or its transpose.
template <class R>
struct SharedPatch {
  Patch<R> pairs[kWarp];

  __device__ Patch<R>& PairAt(unsigned pair, unsigned col) {
    return pairs[((col * kPatchPairs) + pair) ^ (col & ~1U)];
  }
  __device__ R& operator()(unsigned i, unsigned j) { return PairAt(i / 2, j).at[i % 2]; }
  __device__ Patch<R>& own() { return PairAt(PatchPair(), PatchCol()); }
  __device__ Patch<R> Transposed() {
    R* first = &(*this)(PatchCol(), PatchRow(0));
    R* second = &(*this)(PatchCol(), PatchRow(1));
    return {{*first, *second}};
  }
};

// Calls use(used), where `used` is a constant: `count`, or else the even number after it. Code for
// each such number has no branches, and so has its loads in flight together.
template <int kMost, int kFewest = 0, class Use>
__device__ void WithEven(int count, Use use) {
  constexpr int kMiddle = (kFewest + kMost) / 4 * 2;
  if constexpr (kFewest == kMost) {
    use(std::integral_constant<int, kMost>());
  } else if (count <= kMiddle) {
    WithEven<kMiddle, kFewest>(count, use);
  } else {
    WithEven<kMost, kMiddle + 2>(count, use);
  }
}

// The same number. Without this, the compiler works out all that follows from it before the loops,
// and then has too few registers.
__device__ inline int Fresh(int uniform) { return FromLane(0, uniform); }

// A strip of 8 columns. Its patches count from the bottom, since a factorization is done with the
// top ones first. Loops over them must be unrolled.
template <class R, int kHeight>
struct PatchStrip {
  Patch<R> at[kHeight];

  // Reads the first columns of `a`, and zeros beyond its ends.
  __device__ void Load(const Mat<R>& a) {
    EachOf(a,
           [&](int j, int e, const R* entry, bool exists) { at[j].at[e] = exists ? *entry : 0; });
  }

  __device__ void Store(const Mat<R>& out) const {
    EachOf(out, [&](int j, int e, R* entry, bool exists) {
      if (exists) *entry = at[j].at[e];
    });
  }

  // Multiplies this lane's part of the first `count` patches.
  __device__ void Scale(R factor, int count = kHeight) {
#pragma unroll
    for (int j = 0; j < kHeight; ++j) {
      if (j < count) at[j] = Patch<R>::Of([&](int e) { return at[j].at[e] * factor; });
    }
  }

 private:
  template <class Visit>
  __device__ static void EachOf(const Mat<R>& a, Visit visit) {
    const int height = Fresh(a.rows);
    const unsigned rows = PatchCol() < a.cols ? height : 0;
    const int bottom = ((PatchesFor(height) - 1) * kPatchSide) + PatchRow(0);
    const int64_t step = a.row_step;
    R* pair = a.data + (bottom * step) + (PatchCol() * int64_t{a.col_step});
#pragma unroll
    for (int j = 0; j < kHeight; ++j, pair -= kPatchSide * step) {
      pair = Settled(pair);
#pragma unroll
      for (int e = 0; e < 2; ++e)
        visit(j, e, pair + (e * step), static_cast<unsigned>(bottom - (j * kPatchSide) + e) < rows);
    }
  }
};

}  // namespace linalgd::cuda
