// Substitution with triangles that lie in a tile. Each lane keeps one right-hand side in registers,
// or one entry of the only one.
#pragma once

#include "backend/cuda/kernels/common/lane_solve.cuh"
#include "backend/cuda/kernels/warp/group.cuh"

namespace linalgd::cuda {

enum class Sweep : uint8_t { kSkip, kUnit, kDivide, kDivideByConjugate };

struct Sweeps {
  Sweep forward;           // With the tile's lower triangle.
  Sweep backward;          // With its upper one.
  bool gather = false;     // The rows of the right-hand side are taken in the tile's order.
  bool scatter = false;    // The rows of the solution are put in that order.
  bool hermitian = false;  // The solution's upper triangle is the mirror of its lower one.
};

template <class T, int N>
__device__ void SweepForward(Tile<T, N>& tile, int n, Sweep sweep, T (&x)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i >= n) break;
    tile.rows[i].Scan(0, i - 1, [&](int j, T entry) { x[i] = MinusProduct(x[i], entry, x[j]); });
    if (sweep != Sweep::kUnit) x[i] = x[i] / tile(i, i);
  }
}

template <class T, int N>
__device__ void SweepBackward(Tile<T, N>& tile, int n, Sweep sweep, T (&x)[N]) {
#pragma unroll
  for (int i = N - 1; i >= 0; --i) {
    if (i >= n) continue;
    tile.rows[i].Scan(i + 1, N - 1,
                      [&](int j, T entry) { x[i] = MinusProduct(x[i], entry, x[j]); });
    if (sweep == Sweep::kUnit) continue;
    x[i] = x[i] / (sweep == Sweep::kDivide ? tile(i, i) : Conj(tile(i, i)));
  }
}

// Solves for every column of the row-major `rhs`, or of the identity if that is absent. Returns
// whether this lane's columns were finite.
template <class T, int N>
__device__ bool SolveColumns(const Group<T, N>& group, int n, Sweeps sweeps, const Stack<T>& rhs,
                             const Stack<T>& out) {
  Tile<T, N>& tile = group.tile;
  const int cols = static_cast<int>(out.cols);
  const T* source = rhs ? Settled(rhs.Matrix(group.b)) : nullptr;
  T* target = Settled(out.Matrix(group.b));
  bool finite = true;
  for (int c = group.lane; c < cols; c += kLanesFor<N>) {
    T x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      x[i] = T(i == c ? 1 : 0);
      if (source != nullptr) {
        x[i] = i < n ? source[(sweeps.gather ? tile.order[i] : i) * cols + c] : T(0);
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) finite &= IsFinite(x[i]);

    if (sweeps.forward != Sweep::kSkip) SweepForward(tile, n, sweeps.forward, x);
    if (sweeps.backward != Sweep::kSkip) SweepBackward(tile, n, sweeps.backward, x);

    if (!group.live) continue;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i >= n) break;
      if (!sweeps.hermitian) {
        target[(sweeps.scatter ? tile.order[i] : i) * cols + c] = x[i];
      } else if (i >= c) {
        target[c * n + i] = Conj(x[i]);
        target[i * n + c] = i == c ? T(Re(x[i])) : x[i];
      }
    }
  }
  return finite;
}

template <bool kBackward, class T, int N>
__device__ T SweepAcross(const Group<T, N>& group, int n, Sweep sweep, T y) {
  const int lane = group.lane;
  const T diagonal = lane < n && sweep != Sweep::kUnit ? group.tile(lane, lane) : T(1);
  T row[N];
  group.tile.rows[lane].Read(row);
  return SolveAcrossLanes<N, kBackward, N>(lane, n, y,
                                           sweep == Sweep::kDivide ? diagonal : Conj(diagonal),
                                           [&](int k) { return row[k]; });
}

// As SolveColumns.
template <class T, int N>
__device__ bool SolveOneColumn(const Group<T, N>& group, int n, Sweeps sweeps, const Stack<T>& rhs,
                               const Stack<T>& out) {
  const int lane = group.lane;
  T x = lane < n ? rhs.Matrix(group.b)[sweeps.gather ? group.tile.order[lane] : lane] : T(0);
  const bool finite = IsFinite(x);
  if (sweeps.forward != Sweep::kSkip) x = SweepAcross<false>(group, n, sweeps.forward, x);
  if (sweeps.backward != Sweep::kSkip) x = SweepAcross<true>(group, n, sweeps.backward, x);
  if (group.live && lane < n)
    out.Matrix(group.b)[sweeps.scatter ? group.tile.order[lane] : lane] = x;
  return finite;
}

}  // namespace linalgd::cuda
