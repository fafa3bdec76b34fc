// Products, Cholesky factors and substitution within a team's room.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/cuda/kernels/common/lane_solve.cuh"

namespace linalgd::cuda {

// The columns that a factorization finishes between two products.
inline constexpr int kPanel = 8;

// c -= a b, or a conj(b), and syncs. Each thread keeps kRows x 4 entries in registers.
template <int kRows, bool kConjugate = false, class Team, class T>
__device__ void SubtractProduct(const Team& team, const Mat<T>& c, const Mat<T>& a,
                                const Mat<T>& b) {
  constexpr int kCols = 4;
  const int down = (c.rows + kRows - 1) / kRows;
  team.Each(0, down * ((c.cols + kCols - 1) / kCols), [&](int tile) {
    const int left = tile / down * kCols;
    const int top = tile % down;
    // Beyond the edge a thread repeats its own first row or column, and stores nothing.
    const auto row = [&](int i) { return top + (i * down) < c.rows ? top + (i * down) : top; };
    const auto col = [&](int j) { return left + j < c.cols ? left + j : left; };
    T sums[kRows][kCols];
#pragma unroll
    for (int e = 0; e < kRows * kCols; ++e)
      sums[e / kCols][e % kCols] = c(row(e / kCols), col(e % kCols));
    Vec<T> of_a[kRows];
    Vec<T> of_b[kCols];
#pragma unroll
    for (int i = 0; i < kRows; ++i) of_a[i] = a.Row(row(i));
#pragma unroll
    for (int j = 0; j < kCols; ++j) of_b[j] = b.Col(col(j));
#pragma unroll(kRows == 1 ? 4 : 2)
    for (int k = 0; k < a.cols; ++k) {
      T right[kCols];
#pragma unroll
      for (int j = 0; j < kCols; ++j) right[j] = ConjIf<kConjugate>(of_b[j].Next());
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const T factor = of_a[i].Next();
#pragma unroll
        for (int j = 0; j < kCols; ++j) sums[i][j] = MinusProduct(sums[i][j], factor, right[j]);
      }
    }
#pragma unroll
    for (int e = 0; e < kRows * kCols; ++e) {
      const int i = top + (e / kCols * down);
      const int j = left + (e % kCols);
      if (i < c.rows && j < c.cols) c(i, j) = sums[e / kCols][e % kCols];
    }
  });
  team.Sync();
}

// Overwrites the lower triangle of `a`, which may be tall, with L, and syncs. What is above it is
// left in any state. Returns the order of the first minor that is not positive, or 0.
template <class Team, class T>
__device__ int FactorCholesky(const Team& team, const Mat<T>& a, Vec<Real<T>> roots) {
  int info = 0;
#pragma unroll 1
  for (int first = 0; first < a.cols; first += kPanel) {
    const int width = min(kPanel, a.cols - first);
    const Mat<T> panel = a.Block(first, first, a.rows - first, width);
    if (first > 0) {
      SubtractProduct<1, true>(team, panel, a.Block(first, 0, panel.rows, first),
                               a.Block(first, 0, width, first).Transposed());
    }
#pragma unroll
    for (int k = 0; k < kPanel; ++k) {
      if (k >= width) break;
      // Every thread works out the pivot for itself, which saves a barrier.
      T top[kPanel - 1];
      Real<T> pivot = Re(panel(k, k));
#pragma unroll
      for (int p = 0; p < k; ++p) {
        top[p] = Conj(panel(k, p));
        pivot -= Square(top[p]);
      }
      if (!(pivot > 0) && info == 0) info = first + k + 1;
      const Real<T> root = std::sqrt(pivot);
      if (team.leads()) roots[first + k] = root;
      team.Each(k + 1, panel.rows, [&](int i) {
        T entry = panel(i, k);
#pragma unroll
        for (int p = 0; p < k; ++p) entry = MinusProduct(entry, panel(i, p), top[p]);
        panel(i, k) = entry / root;
      });
      team.Sync();
    }
  }
  team.Each(0, a.cols, [&](int k) { a(k, k) = roots[k]; });
  team.Sync();
  return info;
}

// Overwrites x with the solution for the lower triangle `l`, or its conjugate, and syncs. A thread
// takes a column.
template <bool kConjugate = false, class Team, class T>
__device__ void SolveLower(const Team& team, const Mat<T>& l, const Mat<T>& x, bool unit = false) {
  team.Each(0, x.cols, [&](int j) {
    const Vec<T> column = x.Col(j);
#pragma unroll 1
    for (int i = 0; i < x.rows; ++i) {
      const T rest = column[i] - Dot<kConjugate>(l.Row(i), column, i);
      column[i] = unit ? rest : rest / ConjIf<kConjugate>(l(i, i));
    }
  });
  team.Sync();
}

// The same for one vector and the top square of `l`, of order 32 at most, by all lanes of a warp.
template <class T>
__device__ void SolveByWarp(const Mat<T>& l, Vec<T> x, bool unit) {
  const int lane = threadIdx.x % kWarp;
  const bool has_row = lane < l.cols;
  const T y = SolveAcrossLanes<kWarp, false, 4>(lane, l.cols, has_row ? x[lane] : T(0),
                                                has_row && !unit ? l(lane, lane) : T(1),
                                                [&](int k) { return l(lane, k); });
  if (has_row) x[lane] = y;
  __syncwarp();
}

}  // namespace linalgd::cuda
