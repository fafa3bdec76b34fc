// Householder QR of a matrix in a block's registers. Q is formed in its place.
#include <limits>

#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/tiles/tile.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/cuda/kernels/common/power_of_two.cuh"
#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class TileQr {
 public:
  using R = Real<T>;

  static int64_t Bytes(Tiling tiling) {
    return sizeof(Room) + (tiling.groups() * sizeof(TileLine<T>)) +
           (tiling.width() * (sizeof(WarpSums<T>) + sizeof(Column)));
  }

  __device__ explicit TileQr(Tiling tiling)
      : tile_(tiling),
        tiling_(tiling),
        room_(reinterpret_cast<Room*>(HeldShared())),
        parts_(reinterpret_cast<WarpSums<T>*>(room_ + 1)),
        lines_(reinterpret_cast<TileLine<T>*>(parts_ + tiling.width())),
        columns_(reinterpret_cast<Column*>(lines_ + tiling.groups())) {}

  __device__ void Run(const QrArgs<T>& args, int64_t b) {
    const int steps = static_cast<int>(min(args.a.rows, args.a.cols));
    tile_.Load(ViewOf(args.a, b));
    const bool failed = !Normalize() && args.info;
    if (args.info && threadIdx.x == 0) args.info(b) = failed ? kInfoNotFinite : 0;
    Factor<0>(steps);
    StoreFactors(ViewOf(args.h ? args.h : args.r, b), static_cast<bool>(args.h), failed);
    if (args.h && own() < steps) args.tau(b, own()) = failed ? Blank<T>() : columns_[own()].tau;
    if (!args.q) return;
    ClearR(steps);
    FormQ<kTileCols - 1>(steps);
    tile_.Store(ViewOf(args.q, b),
                [&](int c, int r) { return failed ? Blank<T>() : tile_.at[c][r]; });
  }

 private:
  static constexpr int kRows = kTileRows<T>;
  // What is left of a column may be so small that its products underflow. Then it is raised, by at
  // most half the range at a time. If that does not help, it is zero.
  static constexpr R kLeastSquare = kEpsilon<R> * kEpsilon<R> * kEpsilon<R>;
  static constexpr int kLargestBoost = std::numeric_limits<R>::max_exponent / 2;
  static constexpr int kMostBoosted = 2 * kLargestBoost;

  struct alignas(16) Room {
    T heads[kWidestTiling];  // Row k.
    T factors[kWidestTiling];
    int not_finite;
    int boost;  // The exponent by which column k must be raised first.
  };
  struct Column {
    T tau;
    T scale;  // Turns what lies under the diagonal into the reflector.
    R beta;
    int exponent;  // Of the power of two by which the column was divided.
  };

  // The column whose sums this thread adds up, if there is one.
  __device__ static int own() { return static_cast<int>(threadIdx.x); }
  __device__ TileLine<T>& line() const { return lines_[tile_.group()]; }

  // Brings each column near 1. Returns whether all are finite.
  __device__ bool Normalize() {
    auto* parts = reinterpret_cast<WarpSums<unsigned>*>(parts_);
    unsigned keys[kTileCols];
#pragma unroll
    for (int c = 0; c < kTileCols; ++c) {
      Largest<T> largest;
#pragma unroll
      for (const T entry : tile_.at[c]) largest.See(entry);
      keys[c] = largest.key;
    }
    tile_.template Publish<0>(keys, Larger(), parts);
    if (own() == 0) room_->not_finite = 0;
    __syncthreads();
    if (own() < tiling_.width()) {
      Largest<T> largest;
#pragma unroll 4
      for (int warp = 0; warp < tiling_.warps(); ++warp)
        largest = largest.With({parts[own()][warp]});
      if (!std::isfinite(largest.value())) room_->not_finite = 1;
      columns_[own()] = {T(0), T(0), 0, -NormalizingExponent(largest.value())};
    }
    __syncthreads();
    tile_.Clear(parts_);
#pragma unroll
    for (int c = 0; c < kTileCols; ++c) Rescale(c, -columns_[tile_.Col(c)].exponent, 0, INT32_MAX);
    __syncthreads();
    return room_->not_finite == 0;
  }

  // Multiplies a column by 2^exponent, from row `first` to row `last`.
  __device__ void Rescale(int c, int exponent, int first, int last) {
    if (exponent == 0) [[likely]] {
      return;
    }
    // The whole power may be out of range.
    const R half = PowerOfTwo<R>(exponent / 2);
    const R rest = PowerOfTwo<R>(exponent - (exponent / 2));
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (tile_.Row(r) >= first && tile_.Row(r) <= last)
        tile_.at[c][r] = tile_.at[c][r] * half * rest;
    }
  }

  // The steps whose column is column kOwn of a tile, and the later ones.
  template <int kOwn>
  __device__ void Factor(int steps) {
    const int end = min((kOwn + 1) * tiling_.lanes, steps);
    int boosted = 0;
#pragma unroll 1
    for (int k = kOwn * tiling_.lanes; k < end;) {
      Show<kOwn>(k);
      __syncthreads();
      if (own() < tiling_.width()) MakeFactor(k, boosted);
      __syncthreads();
      const int boost = room_->boost;
      if (tile_.Reaches(k)) tile_.template Subtract<kOwn>(line(), room_->factors);
      __syncwarp();
      if (boost != 0) [[unlikely]] {
        Rescale(kOwn, tile_.Col(kOwn) == k ? boost : 0, k, INT32_MAX);
      }
      boosted = boost == 0 ? 0 : boosted + boost;
      k += boost == 0 ? 1 : 0;
    }
    if constexpr (kOwn + 1 < kTileCols) Factor<kOwn + 1>(steps);
  }

  // Shows row k, what lies under it in column k, and the overlaps of that with the columns.
  template <int kOwn>
  __device__ void Show(int k) {
    const int head = k - tile_.Row(0);
    // Most warps lie wholly above or below the row, and take a short way.
    if (tile_.Has(k)) {
      T x[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        x[r] = r > head ? tile_.at[kOwn][r] : T(0);
#pragma unroll
        for (int c = kOwn; c < kTileCols; ++c) {
          if (r == head) room_->heads[tile_.Col(c)] = tile_.at[c][r];
        }
      }
      if (tile_.Col(kOwn) == k) line().Write(x);
    } else if (tile_.Col(kOwn) == k && head < 0) {
      line().Write(tile_.at[kOwn]);
    }
    __syncwarp();
    tile_.template Overlap<kOwn>(line(), k, parts_);
  }

  // As ReflectorFor, with no division. Each column's thread works it out for itself. The vector in
  // the lines is not scaled, so its head is not 1.
  __device__ void MakeFactor(int k, int boosted) const {
    const int j = max(own(), k);
    const T head = room_->heads[k];
    const T top = room_->heads[j];
    R tail;
    T overlap;
    tile_.WithTotals([&](auto total) {
      tail = Re(total(parts_[k]));
      overlap = total(parts_[j]);
    });
    const R square = Square(head) + tail;
    const bool small = square < kLeastSquare;
    const bool skip = small || (tail == 0 && Im(head) == 0);
    const R inverse = std::copysign(InverseRoot(skip ? 1 : square), Re(head));
    const R norm = square * inverse;
    const T gap = skip ? T(1) : head + T(norm);
    const T scale = Reciprocal(gap);
    const T tau = gap * (skip ? 0 : inverse);
    room_->factors[own()] =
        own() > k ? Conj(tau) * scale * MinusProduct(top, -Conj(scale), overlap) : T(0);
    if (own() != k) return;
    reinterpret_cast<T*>(
        lines_ + (static_cast<unsigned>(k) / kRows))[static_cast<unsigned>(k) % kRows] = gap;
    // One correction makes an exact norm come out exactly.
    R beta = skip ? Re(head) : -std::fma(std::fma(-norm, norm, square), inverse / 2, norm);
    int boost = 0;
    if (small || boosted != 0) [[unlikely]] {
      beta = beta * PowerOfTwo<R>(-boosted / 2) * PowerOfTwo<R>((boosted / 2) - boosted);
      if (small && boosted < kMostBoosted)
        boost = square > 0 ? -ExponentOf(square) / 2 : kLargestBoost;
    }
    room_->boost = boost;
    columns_[k].tau = tau;
    columns_[k].scale = skip ? T(0) : scale;
    columns_[k].beta = beta;
  }

  __device__ void StoreFactors(const Mat<T>& out, bool compact, bool failed) {
    const auto depth = [&](int c, int r) { return tile_.Row(r) - tile_.Col(c); };
#pragma unroll
    for (int c = 0; c < kTileCols; ++c) {
      const Column column = columns_[tile_.Col(c)];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        T& entry = tile_.at[c][r];
        if (depth(c, r) >= 0) entry = depth(c, r) > 0 ? entry * column.scale : T(column.beta);
      }
      Rescale(c, column.exponent, 0, tile_.Col(c));
    }
    tile_.Store(out, [&](int c, int r) {
      return failed ? Blank<T>() : (depth(c, r) <= 0 || compact ? tile_.at[c][r] : T(0));
    });
  }

  // Leaves the reflectors whole in their columns, and the identity in the others.
  __device__ void ClearR(int steps) {
#pragma unroll
    for (int c = 0; c < kTileCols; ++c) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const int depth = tile_.Row(r) - tile_.Col(c);
        if (depth <= 0 || tile_.Col(c) >= steps) tile_.at[c][r] = T(depth == 0 ? 1 : 0);
      }
    }
  }

  // Takes the reflectors from the last to the first, each out of its column.
  template <int kOwn>
  __device__ void FormQ(int steps) {
#pragma unroll 1
    for (int k = min((kOwn + 1) * tiling_.lanes, steps) - 1; k >= kOwn * tiling_.lanes; --k) {
      if (tile_.Reaches(k) && tile_.Col(kOwn) == k) {
        line().Write(tile_.at[kOwn]);
#pragma unroll
        for (int r = 0; r < kRows; ++r) tile_.at[kOwn][r] = T(tile_.Row(r) == k ? 1 : 0);
      }
      __syncwarp();
      tile_.template Overlap<kOwn>(line(), k, parts_);
      const T tau = columns_[k].tau;
      __syncthreads();
      if (own() < tiling_.width()) {
        tile_.WithTotals([&](auto total) {
          room_->factors[own()] = own() >= k ? tau * total(parts_[own()]) : T(0);
        });
      }
      __syncthreads();
      if (tile_.Reaches(k)) tile_.template Subtract<kOwn>(line(), room_->factors);
      __syncwarp();
    }
    if constexpr (kOwn > 0) FormQ<kOwn - 1>(steps);
  }

  Tile<T> tile_;
  Tiling tiling_;
  Room* room_;
  WarpSums<T>* parts_;
  TileLine<T>* lines_;
  Column* columns_;
};

template <class T>
__global__ void __launch_bounds__(kMostTileThreads)
    TileQrKernel(LINALGD_GRID_CONSTANT const QrArgs<T> args, const Tiling tiling) {
  TileQr<T>(tiling).Run(args, blockIdx.x);
}

// A step takes as long whatever share of the tiles is used. So it is slower than one in shared
// memory unless the matrix is tall or has three quarters of their columns.
bool RepaysTiles(int64_t rows, int64_t cols) {
  if (rows > std::max<int64_t>(kMostUntiledRows, 2 * cols)) return true;
  return std::min(rows, cols) > kLargestSmallOrder &&
         4 * cols >= 3 * static_cast<int64_t>(std::bit_ceil<uint64_t>(cols));
}

}  // namespace

template <class T>
bool TryTileQr(Context& context, const QrArgs<T>& args) {
  const Tiling tiling = Tiling::For<T>(args.a.rows, std::max(args.a.cols, args.q.cols));
  if (!tiling || !RepaysTiles(args.a.rows, args.a.cols) || !HasShortSteps(args.a) ||
      TileQr<T>::Bytes(tiling) > context.shared_bytes())
    return false;
  Launch(context, TileQrKernel<T>, {args.a.count, tiling.threads, Narrow(TileQr<T>::Bytes(tiling))},
         args, tiling);
  return true;
}

template <class T>
bool FitsTiles(const Context& context, int64_t rows) {
  const Tiling tiling = Tiling::For<T>(rows, kTileCols);
  return tiling && TileQr<T>::Bytes(tiling) <= context.shared_bytes();
}

LINALGD_INSTANTIATE_KERNEL(TryTileQr, QrArgs);
template bool FitsTiles<float>(const Context&, int64_t);
template bool FitsTiles<double>(const Context&, int64_t);
template bool FitsTiles<Complex<float>>(const Context&, int64_t);
template bool FitsTiles<Complex<double>>(const Context&, int64_t);

}  // namespace linalgd::cuda
