// A block that makes a panel of reflectors for its matrix. It only reads the matrix, and notes what
// the reflectors would do to it in the columns of a panel. A batched product then does that for the
// whole panel. Reductions go from the last column to the first, so that what remains always starts
// at the same aligned address.
//
// A few large matrices get a cluster each. Its blocks share the reading of the matrix, and all do
// the rest alike, so whatever several of them store has the same bits.
#pragma once

#include <algorithm>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/staged/sweep.cuh"

namespace linalgd::cuda {

inline constexpr int kWidestPanel = 32;
inline constexpr int kFewMatrices = 132;  // These have an H100's multiprocessor each.

// What a column of the panel is multiplied by: in the product with v, and in the next line.
template <class T>
struct alignas(2 * sizeof(T)) PanelFactors {
  T in_product;
  T in_next;
};

struct PanelShape {
  int rows;   // Padded.
  int width;  // In steps, each of which adds two columns to each panel.
  int warps;
  int shared_panels;  // How many lie in shared memory while they are made: all or none.

  template <class T>
  int64_t SharedBytes() const {
    const int64_t columns = 2 + warps + (2 * width * shared_panels);
    return ((columns * rows) + (4 * width) + (3 * kMostReducingWarps)) * int64_t{sizeof(T)};
  }

  // For `panels` panels of a matrix of which `order` remains. Its warps are 0 if nothing fits.
  template <class T>
  static PanelShape For(const Context& context, int64_t count, int order, int panels) {
    constexpr int kRowsPerWarp = 16;
    constexpr int kNarrowestSharedPanel = 16;
    const int rows = PaddedForSweep(order);
    const int warps = std::clamp(rows / (count <= kFewMatrices ? kRowsPerWarp / 2 : kRowsPerWarp),
                                 2, kMostReducingWarps);
    for (int width = kWidestPanel / panels; width >= kNarrowestSharedPanel; width /= 2) {
      const PanelShape shared{rows, width, warps, panels};
      if (shared.SharedBytes<T>() <= context.shared_bytes()) return shared;
    }
    PanelShape shape{rows, kWidestPanel, warps, 0};
    while (shape.warps > 0 && shape.SharedBytes<T>() > context.shared_bytes()) --shape.warps;
    return shape;
  }
};

// Columns first..end of the matrix are reduced. What remains then lacks left right^H.
template <class T>
struct PanelArgs {
  UpperReflectors<T> q;  // With the matrix.
  UpperReflectors<T> p;  // Only in a bidiagonalization.
  Diagonals<Real<T>> band;
  Stack<T> left;
  Stack<T> right;
  Stack<T> shares;  // Of a product, with a column for each block that a cluster may have.
  int first;
  int end;
  PanelShape shape;
};

// Calls reduce(args) for one panel after another, until no more than `rest` columns remain.
template <class T, class Reduce>
void InPanels(Context& context, PanelArgs<T> args, int panels, int rest, Reduce reduce) {
  const int64_t count = args.q.v.count;
  T* const left = NewArray<T>(context, count * args.q.v.rows * 2 * kWidestPanel);
  T* const right = NewArray<T>(context, count * args.q.v.rows * 2 * kWidestPanel);
  const auto blocks_for = [&](int64_t order) {
    // Each then has enough to read to pay for the barriers.
    const int64_t useful = 2 * order * order * int64_t{sizeof(T)} / context.shared_bytes();
    return count > kFewMatrices / 2 ? 1 : std::clamp<int64_t>(useful, 1, kLargestCluster);
  };
  T* const shares = NewArray<T>(context, count * args.q.v.rows * blocks_for(args.q.v.rows));
  for (args.end = Narrow(args.band.d.rows); args.end > rest; args.end = args.first) {
    args.shape = PanelShape::For<T>(context, count, args.end, panels);
    args.first = (args.end - 1) / args.shape.width * args.shape.width;
    const auto panel = [&](T* data) {
      return Stack<T>::ColumnMajor(data, count, args.shape.rows, 2 * args.shape.width)
          .Cols(0, 2 * (args.end - args.first));
    };
    args.left = panel(left);
    args.right = panel(right);
    args.shares = Stack<T>::ColumnMajor(shares, count, args.shape.rows, blocks_for(args.end));
    reduce(args);
  }
}

// The steps that both reductions take, and their shared memory.
template <class T>
class PanelWork {
 public:
  using R = Real<T>;

  // It syncs.
  __device__ explicit PanelWork(const PanelArgs<T>& args)
      : rows(args.shape.rows),
        stride(static_cast<int>(args.q.v.col_step)),
        a(OwnMatrix(args.q.v)),
        v(reinterpret_cast<T*>(DynamicShared())),
        line(v + rows),
        shares_(args.shares),
        warps_(args.shape.warps),
        sums_(line + rows),
        factors_(reinterpret_cast<PanelFactors<T>*>(sums_ + (warps_ * rows))),
        parts_(reinterpret_cast<T*>(factors_ + (2 * args.shape.width))) {
    DealToThreads(warps_ * rows, [&](int i) { sums_[i] = T(0); });
    DealToThreads(3 * kMostReducingWarps, [&](int i) { parts_[i] = T(0); });
    DealToThreads(args.end, [&](int i) { line[i] = a[i + ((args.end - 1) * stride)]; });
    __syncthreads();
  }

  __device__ T* shared_panels() const { return parts_ + (3 * kMostReducingWarps); }
  // A thread may keep a number for its row here after Gather(), if it then puts back a zero.
  __device__ T& spare_of_row(int i) const { return sums_[i]; }
  __device__ T& spare() const { return parts_[2 * kMostReducingWarps]; }
  __device__ R Total(R own) const {
    return TotalOfBlock(own, reinterpret_cast<R*>(parts_ + kMostReducingWarps));
  }

  // Makes the reflector that takes the line's first m entries to its last, as number `number` of
  // `q`. Its vector also goes to v, and after the `made` columns of `panel`. Column k of that gives
  // the factors of column k ^ flip in Gather(). It syncs.
  __device__ Reflector<T> Reflect(int m, const UpperReflectors<T>& q, int number, T* panel,
                                  int made, int flip) const {
    R own = 0;
    DealToThreads(m - 1, [&](int i) { own += Square(line[i]); });
    const R tail = TotalOfBlock(own, reinterpret_cast<R*>(parts_));
    const Reflector<T> reflector = ReflectorOrNone(m > 0 ? line[m - 1] : T(0), tail);
    if (threadIdx.x == 0) OwnMatrix(q.tau)[number] = reflector.tau;
    // Other blocks may still be reading the line that this overwrites, or the last shares.
    if (ClusterSize() > 1) SyncCluster();
    T* const stored = OwnMatrix(q.v) + (number * stride);
    DealToThreads(stride, [&](int i) {
      const T entry = stored[i] = i < m - 1 ? line[i] * reflector.scale : T(i == m - 1 ? 1 : 0);
      if (i < rows) v[i] = panel[i + (made * rows)] = entry;
    });
    DealToThreads(m > 0 ? made : 0,
                  [&](int k) { factors_[k ^ flip].in_next = Conj(panel[m - 1 + (k * rows)]); });
    __syncthreads();
    return reflector;
  }

  // Multiplies v, of length m, by the panel's adjoint, and calls sweep(left) for the runs of the
  // matrix's first `columns`, from the last. It syncs.
  template <class Sweep>
  __device__ void Multiply(int m, T* panel, int made, int flip, int columns, Sweep sweep) const {
    const int of_panel = PaddedForSweep(made) / kSweptColumns;
    const int runs = (PaddedForSweep(columns) / kSweptColumns) - RankInCluster();
    const int own_runs = ClusterSize() == 1 ? runs : (runs + ClusterSize() - 1) / ClusterSize();
    DealToWarps(of_panel + own_runs, [&](int item) {
      if (item >= of_panel)
        return sweep((runs - 1 - ((item - of_panel) * ClusterSize())) * kSweptColumns);
      const int left = item * kSweptColumns;
      T totals[kSweptColumns] = {};
      SweepColumns(panel + (left * rows), rows, PaddedForSweep(m),
                   [&](int i, auto& packs) { AddAlongColumns(packs, PackAt(v + i), totals); });
      const T total = TotalOfColumns(totals);
      if (LeadsColumn()) factors_[(left + ColumnOfLane()) ^ flip].in_product = total;
    });
    __syncthreads();
    if (ClusterSize() > 1) JoinShares(columns);
  }

  // Adds to the product what a run of columns gives in its first `height` rows: with kAdjoint as
  // rows of the adjoint, and in the first `plain_height` as they are.
  template <bool kAdjoint>
  __device__ void Sweep(int left, int height, int plain_height) const {
    T* const sums = sums_ + (threadIdx.x / kWarp * rows);
    T totals[kSweptColumns] = {};
    SweepColumns(a + (left * stride), stride, height, [&](int i, auto& packs) {
      if (kAdjoint) AddAlongColumns(packs, PackAt(v + i), totals);
      if (i < plain_height) AddAlongRows(packs, v + left, PackAt(sums + i));
    });
    if (!kAdjoint) return;
    const T total = TotalOfColumns(totals);
    if (LeadsColumn()) sums[left + ColumnOfLane()] = sums[left + ColumnOfLane()] + total;
    __syncwarp();
  }

  // Entry i of the product and of the next line's change, with the `made` columns of `panel` taken
  // into account. It clears that entry of the sums.
  __device__ PanelFactors<T> Gather(int i, const T* panel, int made) const {
    PanelFactors<T> found{TakeSums(sums_ + i, rows, warps_), T(0)};
#pragma unroll 4
    for (int k = 0; k < made; ++k) {
      const T entry = panel[i + (k * rows)];
      const PanelFactors<T> factors = factors_[k];
      found = {MinusProduct(found.in_product, entry, factors.in_product),
               MinusProduct(found.in_next, entry, factors.in_next)};
    }
    return found;
  }

  // Copies the first `height` rows of column k of `panel` to column k ^ flip of `to`.
  __device__ void Publish(const T* panel, int height, const Stack<T>& to, int flip) const {
    T* const out = OwnMatrix(to);
    const int made = static_cast<int>(to.cols);
    DealToThreads(height, [&](int i) {
#pragma unroll 4
      for (int k = 0; k < made; ++k) out[i + ((k ^ flip) * rows)] = panel[i + (k * rows)];
    });
  }

  const int rows;
  const int stride;
  T* const a;
  T* const v;
  T* const line;  // The column or row that is reduced next, as it stands after all steps so far.

 private:
  // Leaves the whole cluster's sums in this block's. Each thread has the rows that it gathers.
  __device__ void JoinShares(int length) const {
    T* const shares = OwnMatrix(shares_);
    DealToThreads(length, [&](int i) {
      shares[i + (RankInCluster() * rows)] = TakeSums(sums_ + i, rows, warps_);
    });
    SyncCluster();
    DealToThreads(length, [&](int i) {
      T sum(0);
#pragma unroll
      for (int rank = 0; rank < kLargestCluster; ++rank) {
        if (rank < ClusterSize()) sum = sum + shares[i + (rank * rows)];
      }
      sums_[i] = sum;
    });
  }

  const Stack<T>& shares_;
  const int warps_;
  T* const sums_;  // The product with v, as a column for each warp.
  PanelFactors<T>* const factors_;
  T* const parts_;  // For two sums over the block, and the spare number.
};

}  // namespace linalgd::cuda
