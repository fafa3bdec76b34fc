// LU with partial pivoting. A lane keeps one row in registers. Rows never move: lanes exchange
// their places in the factors instead, and each pivot row is broadcast through the tile.
#include "backend/cuda/kernels/condition.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/warp/sweeps.cuh"
#include "backend/determinant.h"
#include "backend/inverse_norm.h"
#include "backend/joins.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// Among lanes with the largest key, LAPACK's choice: the largest, and then the first in place.
// Returns 0 for the winner, as `behind` is for them all. A bool would cost each step conversions.
template <int N>
__device__ LINALGD_NOINLINE unsigned BreakTie(unsigned behind, unsigned rest, int place) {
  const uint64_t own = behind == 0 ? (uint64_t{rest} << 8) + (N - place) : 0;
  uint64_t best = own;
  for (int distance = N / 2; distance > 0; distance /= 2) {
    best = max(best, __shfl_xor_sync(kWholeWarp, best, distance));
  }
  return best != own ? 1 : 0;
}

template <class T, int N>
struct Row {
  T at[N];
  T rhs;      // Carried through the elimination when there is just one right-hand side.
  int place;  // Its row in the factors.
  int pivot;  // LAPACK's pivot for the step whose number is this lane's.
};

// Returns the step of the first zero pivot, from 1, or 0. With kInvert, a lane whose row of U is
// done goes on, by the same instructions, to solve for its row of Y in Y U = `scale` I.
template <bool kInvert, bool kHasRhs, class T, int N>
__device__ int Eliminate(const Group<T, N>& group, int rows, int steps, bool no_pivot,
                         Row<T, N>& row, Real<T> scale = 1) {
  Tile<T, N>& tile = group.tile;
  constexpr int kLanes = kLanesFor<N>;
  // Rows beyond the matrix are zero and come last, so they never win.
  const unsigned reach = no_pivot ? 0 : kLanes;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= steps) break;
    const bool candidate = static_cast<unsigned>(row.place - k) <= reach;
    const Real<T> magnitude = Abs1(row.at[k]);
    const unsigned key = candidate ? Key(magnitude) | 0x80000000 : 0;
    unsigned behind = LargestOfLanes<kLanes>(key) - key;
    if (__popc(__ballot_sync(kWholeWarp, behind == 0)) > kWarp / kLanes) {
      behind = BreakTie<kLanes>(behind, RestOfKey(magnitude), row.place);
    }
    const bool chosen = behind == 0;
    if (chosen) {
      tile.rows[k].Write(row.at, k);
      if (kHasRhs) tile(k, N) = row.rhs;
      tile.order[k] = row.place;
#pragma unroll
      for (int j = k; kInvert && j < N; ++j) row.at[j] = T(j == k ? scale : 0);
    }
    __syncwarp();
    const int vacated = tile.order[k];
    row.place = chosen ? k : (row.place == k ? vacated : row.place);
    if (group.lane == k) row.pivot = vacated + 1;

    const T pivot = tile(k, k);
    if ((kInvert || row.place > k) && row.place < rows && pivot != T(0)) {
      const T factor = row.at[k] = row.at[k] / pivot;
      tile.rows[k].Scan(k + 1, N - 1,
                        [&](int j, T top) { row.at[j] = MinusProduct(row.at[j], factor, top); });
      if (kHasRhs) row.rhs = MinusProduct(row.rhs, factor, tile(k, N));
    }
  }
  const int info = __ffs(group.Vote(group.lane < steps && tile(group.lane, group.lane) == T(0)));
  __syncwarp();
  return info;
}

template <class T, int N>
__device__ void StoreFactors(const Group<T, N>& group, const LuArgs<T>& args, int pivot,
                             bool blank) {
  const int lane = group.lane;
  if (group.live && lane < args.pivots.rows) args.pivots(group.b, lane) = blank ? 0 : pivot;
  group.StoreColumn(args.out, blank, [&](int i) { return group.tile(i, lane); });
}

template <class T, int N>
__device__ void StoreDeterminant(const Group<T, N>& group, const LuArgs<T>& args, int pivot,
                                 int info) {
  const int lane = group.lane;
  const T diagonal = lane < args.a.rows ? group.tile(lane, lane) : T(1);
  auto det = Determinant<T>::Of(pivot == lane + 1 ? diagonal : -diagonal);
  for (int distance = kLanesFor<N> / 2; distance > 0; distance /= 2) {
    det = det * group.From(lane ^ distance, det);
  }
  if (group.live && lane == 0) det.Store(info, args.out, args.log_abs, group.b);
}

// Returns whether the entries that this lane has read are finite.
template <class T, int N>
__device__ bool LoadRow(const Group<T, N>& group, const Stack<T>& a, Row<T, N>& row) {
  const int lane = group.lane;
  row.place = lane;
  row.pivot = lane + 1;
  const bool finite = group.LoadColumn(a, Pattern(), row.at);
  const bool has_column = N == kLanesFor<N> || lane < N;
  if (has_column) {
#pragma unroll
    for (int i = 0; i < N; ++i) group.tile(i, lane) = row.at[i];
  }
  __syncwarp();
  if (has_column) group.tile.rows[lane].Read(row.at);
  __syncwarp();
  return finite;
}

// Of the matrix in the tile. It is Inf for one that holds NaN.
template <class T, int N>
__device__ double OneNorm(const Group<T, N>& group, int n) {
  double sum = 0;
  if (group.lane < n) {
#pragma unroll(kIsComplex<T> ? 1 : 4)
    for (int i = 0; i < n; ++i) sum += Abs(group.tile(i, group.lane));
  }
  sum = InfiniteIfNan(sum);
  for (int distance = kLanesFor<N> / 2; distance > 0; distance /= 2)
    sum = Larger()(sum, group.From(group.lane ^ distance, sum));
  __syncwarp();
  return sum;
}

// With U and the right-hand side in the tile. The registers have no room for a row of U.
template <class T, int N>
__device__ void StoreSolution(const Group<T, N>& group, int n, const Stack<T>& out, bool blank) {
  const int lane = group.lane;
  Tile<T, N>& tile = group.tile;
  const T x = SolveAcrossLanes<N, true, N>(lane, n, lane < n ? tile(lane, N) : T(0),
                                           lane < n ? tile(lane, lane) : T(1),
                                           [&](int k) { return tile(lane, k); });
  if (group.live && lane < n) out.Matrix(group.b)[lane] = blank ? Blank<T>() : x;
  __syncwarp();
}

// As LAPACK's getri, an inverse solves Y U = I and then X L = Y, which keeps the residual of X A
// small. This is the second step. The rows of A were exchanged, so the columns of its inverse are:
// a lane's is column `place` of the tile.
template <class T, int N>
__device__ void FinishInverse(Tile<T, N>& tile, int n, Row<T, N>& row) {
  tile.rows[row.place].Write(row.at);
  __syncwarp();
#pragma unroll
  for (int j = 0; j < N; ++j) row.at[j] = j < row.place ? T(0) : row.at[j];
#pragma unroll
  for (int k = N - 1; k > 0; --k) {
    if (k >= n) continue;
    tile.rows[k].Scan(0, k - 1,
                      [&](int j, T l) { row.at[j] = MinusProduct(row.at[j], row.at[k], l); });
  }
  __syncwarp();
  tile.rows[row.place].Write(row.at);
  __syncwarp();
}

template <class T, int N>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 32>)
    InverseKernel(LuArgs<T> args) {
  const auto group = Group<T, N>::Mine(args.info.count);
  const int n = static_cast<int>(args.a.rows);
  Row<T, N> row;
  const bool finite = LoadRow(group, args.a, row);
  int info = Eliminate<true, false>(group, n, n, false, row);
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;
  FinishInverse(group.tile, n, row);
  group.StoreColumn(args.out, info != 0, [&](int i) { return group.tile(i, row.place); });
  if (group.live && group.lane == 0) args.info(group.b) = info;
}

// Forms the inverse for the sake of its norm, and solves for one right-hand side on the way. With
// any other goal, `out` is written already and `info` has the verdict.
template <class T, int N>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, sizeof(T) == 4 ? 40 : 32>)
    ConditionKernel(LuArgs<T> args, Stack<Real<T>> rcond) {
  using R = Real<T>;
  const auto group = Group<T, N>::Mine(args.info.count);
  const int n = static_cast<int>(args.a.rows);
  const bool one_rhs = args.rhs.cols == 1;
  Row<T, N> row;
  row.rhs = one_rhs && group.lane < n ? args.rhs.Matrix(group.b)[group.lane] : T(0);
  const bool finite = LoadRow(group, args.a, row) && IsFinite(row.rhs);
  const double norm = OneNorm(group, n);
  const R scale = ScaleForNorm<R>(norm);
  const R scaled_norm = norm / scale;
  int info = Eliminate<true, true>(group, n, n, false, row, scale);
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;
  if (one_rhs) StoreSolution(group, n, args.out, info != 0);
  FinishInverse(group.tile, n, row);
  const double condition = scaled_norm * OneNorm(group, n);
  if (!group.live || group.lane != 0) return;
  if (one_rhs) args.info(group.b) = info;
  rcond(group.b) = args.info(group.b) == 0 ? RcondOf<R>(condition) : Blank<R>();
}

template <class T, int N>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 32>)
    LuKernel(LuArgs<T> args) {
  const auto group = Group<T, N>::Mine(args.info.count);
  Tile<T, N>& tile = group.tile;
  const int lane = group.lane;
  const int rows = static_cast<int>(args.a.rows);
  const int steps = min(rows, static_cast<int>(args.a.cols));
  const bool one_rhs = args.goal == LuGoal::kSolve && args.rhs.cols == 1;

  Row<T, N> row;
  row.rhs = one_rhs && lane < rows ? args.rhs.Matrix(group.b)[lane] : T(0);
  const bool finite = LoadRow(group, args.a, row) && IsFinite(row.rhs);
  int info = Eliminate<false, true>(group, rows, steps, args.no_pivot, row);
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;

  if (one_rhs) {
    const T x = SweepAcross<true>(group, rows, Sweep::kDivide, lane < rows ? tile(lane, N) : T(0));
    if (group.live && lane < rows) args.out.Matrix(group.b)[lane] = info == 0 ? x : Blank<T>();
  } else if (args.goal == LuGoal::kDeterminant) {
    StoreDeterminant(group, args, row.pivot, info);
    info = min(info, 0);
  } else {
    tile.rows[row.place].Write(row.at);
    tile.order[row.place] = lane;
    __syncwarp();
    if (args.goal == LuGoal::kFactors) {
      StoreFactors(group, args, row.pivot, info < 0);
    } else {
      const Sweeps sweeps{Sweep::kUnit, Sweep::kDivide, true};
      if (group.Vote(!SolveColumns(group, rows, sweeps, args.rhs, args.out)) != 0) {
        info = kInfoNotFinite;
      }
      group.BlankIf(info != 0, args.out);
    }
  }
  if (group.live && lane == 0) args.info(group.b) = info;
}

}  // namespace

template <class T>
bool TrySmallLu(Context& context, const LuArgs<T>& args) {
  if (!IsSmallSystem(args.a, args.rhs)) return false;
  // The time goes with the length of the pivot rows, which would double from order 16 to 17.
  const int64_t order = std::max(args.a.rows, args.a.cols);
  LaunchGroups<T, 4, 8, 16, 20, 32>(order, args.info.count, [&](auto size, Grid grid) {
    constexpr int N = size.value;
    Launch(context, args.goal == LuGoal::kInverse ? InverseKernel<T, N> : LuKernel<T, N>, grid,
           args);
  });
  return true;
}

template <class T>
bool TrySmallLuWithCondition(Context& context, const LuWithConditionArgs<T>& args) {
  static_assert(kLargestSmallOrder == kLargestExactCondition);
  const LuArgs<T>& lu = args.lu;
  if (!IsSmallSystem(lu.a, lu.rhs)) return false;
  if (lu.rhs.cols != 1) TrySmallLu(context, lu);
  // Each size costs seconds to compile.
  LaunchGroups<T, 8, 16, 32>(lu.a.rows, lu.info.count, [&](auto size, Grid grid) {
    Launch(context, ConditionKernel<T, size.value>, grid, lu, args.rcond);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallLu, LuArgs);
LINALGD_INSTANTIATE_KERNEL(TrySmallLuWithCondition, LuWithConditionArgs);

}  // namespace linalgd::cuda
