// Applies reflectors to a slab of columns in a block's registers. They pass through shared memory a
// few at a time.
#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/tiles/tile.cuh"
#include "backend/cuda/kernels/orthogonal.h"

namespace linalgd::cuda {
namespace {

constexpr int kMostStaged = 16;

struct Slabs {
  Tiling tiling;
  int count;   // For each matrix.
  int staged;  // Reflectors in shared memory at once.

  // Lines for each reflector. An odd number spreads a row of `h` over the banks.
  LINALGD_HD int lines() const { return tiling.groups() | 1; }
  template <class T>
  int64_t Bytes() const {
    return (staged * lines() * sizeof(TileLine<T>)) + ((kMostStaged + kWidestTiling) * sizeof(T)) +
           (tiling.width() * sizeof(WarpSums<T>));
  }
};

// Fills the lines with the reflectors from `first` on. A thread fills a line at a time, and the
// threads that read together read neighbouring lines. It syncs.
template <class T>
__device__ void StageReflectors(const Mat<T>& h, int first, int count, const Slabs& slabs,
                                TileLine<T>* lines) {
  constexpr int kRows = kTileRows<T>;
  // The warp that has the first row reads all of its own.
  const int skipped = first / kRows & -(kWarp / slabs.tiling.lanes);
  const int groups = slabs.tiling.groups() - skipped;
  const bool by_rows = LiesByRows(h);
  EachPlace(by_rows ? groups : count, by_rows ? count : groups, [&](int slow, int fast) {
    const int group = skipped + (by_rows ? slow : fast);
    const int k = by_rows ? fast : slow;
    TileLine<T>& line = lines[(k * slabs.lines()) + group];
    const int top = group * kRows;
    Vec<T> column = h.Col(first + k).From(top);
    if (top > first + k && top + kRows <= h.rows) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) StartCopy(&line[r], &column.Next());
      return;
    }
#pragma unroll 1
    for (int r = 0; r < kRows; ++r) {
      if (top + r > first + k && top + r < h.rows) {
        StartCopy(&line[r], &column[r]);
      } else {
        line[r] = T(top + r == first + k ? 1 : 0);
      }
    }
  });
  AwaitCopies();
}

template <class T>
__global__ void __launch_bounds__(kMostTileThreads)
    TileReflectKernel(LINALGD_GRID_CONSTANT const ReflectArgs<T> args, const Slabs slabs) {
  const Tiling tiling = slabs.tiling;
  T* taus = reinterpret_cast<T*>(HeldShared());
  T* factors = taus + kMostStaged;
  auto* parts = reinterpret_cast<WarpSums<T>*>(factors + kWidestTiling);
  auto* lines = reinterpret_cast<TileLine<T>*>(parts + tiling.width());
  const int own = static_cast<int>(threadIdx.x);
  const int64_t b = blockIdx.x / slabs.count;
  const int left = static_cast<int>(blockIdx.x % slabs.count) * tiling.width();
  const Mat<T> c = ViewOf(args.out, b).From(0, left);
  Tile<T> tile(tiling);
  tile.Load(c);
  tile.Clear(parts);

  // The later reflectors leave these columns of the identity alone.
  const int all = static_cast<int>(args.tau.rows);
  const int total = args.c ? all : min(all, left + tiling.width());
#pragma unroll 1
  for (int done = 0; done < total; done += slabs.staged) {
    const int count = min(slabs.staged, total - done);
    const int first = args.adjoint ? done : total - done - count;
    __syncthreads();
    if (own < count) taus[own] = args.tau(b, first + own);
    StageReflectors(ViewOf(args.h, b), first, count, slabs, lines);
#pragma unroll 1
    for (int step = 0; step < count; ++step) {
      const int k = args.adjoint ? step : count - 1 - step;
      const TileLine<T>& line = lines[(k * slabs.lines()) + tile.group()];
      const T tau = args.adjoint ? Conj(taus[k]) : taus[k];
      tile.template Overlap<0>(line, first + k, parts);
      __syncthreads();
      if (own < tiling.width())
        tile.WithTotals([&](auto total) { factors[own] = tau * total(parts[own]); });
      __syncthreads();
      if (tile.Reaches(first + k)) tile.template Subtract<0>(line, factors);
    }
  }
  tile.Store(c, [&](int col, int r) { return tile.at[col][r]; });
}

}  // namespace

template <class T>
bool TryTileReflect(Context& context, const ReflectArgs<T>& args) {
  const Stack<T>& c = args.out;
  if (c.rows <= kMostUntiledRows) return false;
  Slabs slabs{};
  for (int64_t width = std::min<int64_t>(std::bit_ceil<uint64_t>(c.cols), kWidestTiling);
       width > 0 && !slabs.tiling; width /= 2) {
    slabs.tiling = Tiling::For<T>(c.rows, width);
  }
  if (!slabs.tiling || !HasShortSteps(args.h) || !HasShortSteps(c)) return false;
  slabs.count = Narrow(CeilDiv(c.cols, slabs.tiling.width()));
  slabs.staged = Narrow(std::min<int64_t>(args.tau.rows, kMostStaged));
  while (slabs.staged > 0 && slabs.Bytes<T>() > context.shared_bytes()) slabs.staged /= 2;
  if (slabs.staged == 0) return false;
  // Shared memory shall not keep out blocks for which there are registers.
  const int64_t share = context.shared_bytes() * slabs.tiling.threads / kMostTileThreads;
  while (slabs.staged >= kMostStaged && slabs.Bytes<T>() > share) slabs.staged /= 2;
  Launch(context, TileReflectKernel<T>,
         {c.count * slabs.count, slabs.tiling.threads, Narrow(slabs.Bytes<T>())}, args, slabs);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryTileReflect, ReflectArgs);

}  // namespace linalgd::cuda
