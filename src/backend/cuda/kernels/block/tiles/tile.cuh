// A matrix in the registers of a block, for reflectors. Each thread has a tile: a few neighbouring
// rows of four columns. The threads that share rows are a group, and lie side by side in a warp.
// Loops over a tile must be unrolled.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/joins.h"
#include "core/shape.h"

namespace linalgd::cuda {

inline constexpr int kTileCols = 4;
template <class T>
inline constexpr int kTileRows = 64 / sizeof(T);
inline constexpr int kMostTileThreads = 512;
// Up to here, some lanes of a warp serve a narrow matrix better.
inline constexpr int kMostUntiledRows = 64;
inline constexpr int kWidestTiling = kWarp * kTileCols;

// A group's part of a vector.
template <class T>
using TileLine = PackedLine<T, kTileRows<T>>;

// What each warp has of a column's sum. Warps that the block lacks leave zeros.
template <class T>
using WarpSums = PackedLine<T, kMostTileThreads / kWarp>;

struct Tiling {
  int lanes = 0;  // Of a group, and 0 if the matrix does not fit.
  int threads = 0;

  template <class T>
  static Tiling For(int64_t rows, int64_t cols) {
    const auto lanes = static_cast<int64_t>(std::bit_ceil<uint64_t>(CeilDiv(cols, kTileCols)));
    // Each column needs a thread to add up its sums.
    const int64_t groups = std::max<int64_t>(CeilDiv(rows, kTileRows<T>), kTileCols);
    if (lanes > kWarp || groups * lanes > kMostTileThreads) return {};
    return {static_cast<int>(lanes), static_cast<int>(CeilDiv(groups * lanes, kWarp) * kWarp)};
  }

  explicit operator bool() const { return lanes != 0; }
  LINALGD_HD int width() const { return lanes * kTileCols; }
  LINALGD_HD int groups() const { return threads / lanes; }
  LINALGD_HD int warps() const { return threads / kWarp; }
};

template <class T>
class Tile {
 public:
  static constexpr int kRows = kTileRows<T>;

  T at[kTileCols][kRows];

  __device__ explicit Tile(Tiling tiling)
      : tiling_(tiling),
        shift_(Log2(tiling.lanes)),
        warp_(WarpOfThread()),
        lane_(static_cast<int>(threadIdx.x) & (tiling.lanes - 1)),
        group_(static_cast<int>(threadIdx.x) >> shift_),
        end_((((warp_ + 1) * kWarp) >> shift_) * kRows) {}

  __device__ int group() const { return group_; }
  __device__ int Row(int r) const { return (group_ * kRows) + r; }
  // So the first quarter of a factorization's steps finishes the first column of every tile.
  __device__ int Col(int c) const { return (c << shift_) + lane_; }
  // Whether this warp has any row from i on.
  __device__ bool Reaches(int i) const { return i < end_; }
  __device__ bool Has(int i) const { return Reaches(i) && i >= end_ - ((kWarp * kRows) >> shift_); }

  // Zeros fill the tiles beyond the matrix.
  __device__ void Load(const Mat<T>& a) {
    EachOf(a, [&](int c, int r, const T& entry, bool exists) { at[c][r] = exists ? entry : T(0); });
  }

  // Writes value(c, r) for each entry that `out` has.
  template <class Value>
  __device__ void Store(const Mat<T>& out, Value value) const {
    EachOf(out, [&](int c, int r, T& entry, bool exists) {
      const T result = value(c, r);
      if (exists) entry = result;
    });
  }

  // Readies `parts` for Publish(), with a barrier between.
  template <class V>
  __device__ void Clear(WarpSums<V>* parts) const {
    if (static_cast<int>(threadIdx.x) < tiling_.width()) parts[threadIdx.x] = {};
  }

  // Joins a value for each column from kFirst on over the warp, and shows the results.
  template <int kFirst, class V, class Join>
  __device__ void Publish(V (&values)[kTileCols], Join join, WarpSums<V>* parts) const {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      if (distance < tiling_.lanes) break;
#pragma unroll
      for (int c = kFirst; c < kTileCols; ++c) {
        values[c] = join(values[c], Shuffle(values[c], [&](unsigned word) {
                           return __shfl_xor_sync(kWholeWarp, word, distance);
                         }));
      }
    }
    Show<kFirst>(values, parts);
  }

  // Publishes the warp's part of x^H times each column. x is zero above row `top`.
  template <int kFirst>
  __device__ void Overlap(const TileLine<T>& x, int top, WarpSums<T>* parts) const {
    T sums[kTileCols] = {};
    if (!Reaches(top)) return Show<kFirst>(sums, parts);
    x.Scan(0, kRows - 1, [&](int r, T entry) {
#pragma unroll
      for (int c = kFirst; c < kTileCols; ++c)
        sums[c] = MinusProduct(sums[c], -Conj(entry), at[c][r]);
    });
    Publish<kFirst>(sums, Plus(), parts);
  }

  // Calls use(total), where total(parts) adds up what the warps have published.
  template <class Use>
  __device__ void WithTotals(Use use) const {
    constexpr int kFewWarps = 4;
    if (tiling_.threads <= kFewWarps * kWarp) {
      use([](const WarpSums<T>& parts) { return Total<kFewWarps>(parts); });
    } else {
      use([](const WarpSums<T>& parts) { return Total<kMostTileThreads / kWarp>(parts); });
    }
  }

  // From each column from kFirst on, subtracts x times the column's factor.
  template <int kFirst>
  __device__ void Subtract(const TileLine<T>& x, const T* factors) {
    T own[kTileCols];
#pragma unroll
    for (int c = kFirst; c < kTileCols; ++c) own[c] = factors[Col(c)];
    x.Scan(0, kRows - 1, [&](int r, T entry) {
#pragma unroll
      for (int c = kFirst; c < kTileCols; ++c) at[c][r] = MinusProduct(at[c][r], entry, own[c]);
    });
  }

 private:
  // A row's entries come together, since they may share a line of the cache.
  template <class Visit>
  __device__ void EachOf(const Mat<T>& a, Visit visit) const {
    const int step = a.col_step << shift_;
    Vec<T> rows = a.Col(lane_).From(Row(0));
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      rows.data = Settled(rows.data);
      T* row = &rows.Next();
#pragma unroll
      for (int c = 0; c < kTileCols; ++c)
        visit(c, r, row[c * step], Row(r) < a.rows && Col(c) < a.cols);
    }
  }

  template <int kFirst, class V>
  __device__ void Show(const V (&values)[kTileCols], WarpSums<V>* parts) const {
    if (LaneOfThread() >= tiling_.lanes) return;
#pragma unroll
    for (int c = kFirst; c < kTileCols; ++c)
      reinterpret_cast<V*>(parts + Col(c))[warp_] = values[c];
  }

  template <int kWarps>
  __device__ static T Total(const WarpSums<T>& parts) {
    T sums[4] = {};
    parts.Scan(0, kWarps - 1,
               [&](int k, T part) { sums[k % 4] = k < 4 ? part : sums[k % 4] + part; });
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  Tiling tiling_;
  int shift_;
  int warp_;
  int lane_;
  int group_;
  int end_;  // Of the warp's rows.
};

}  // namespace linalgd::cuda
