// LU with partial pivoting. A lane keeps one row in registers. Rows never move: lanes exchange
// their places in the factors instead, and each pivot row is broadcast through the tile.
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/sweeps.cuh"
#include "backend/determinant.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// Among lanes with the same key, LAPACK's choice: the largest, and then the first in place.
template <int N>
__device__ LINALGD_NOINLINE bool WinsTie(bool tied, unsigned rest, int place) {
  const uint64_t own = tied ? (uint64_t{rest} << 8) + (N - place) : 0;
  uint64_t best = own;
  for (int distance = N / 2; distance > 0; distance /= 2) {
    best = max(best, __shfl_xor_sync(kWholeWarp, best, distance));
  }
  return own == best;
}

template <class T, int N>
struct Row {
  T at[N];
  T rhs;      // Carried through the elimination when there is just one right-hand side.
  int place;  // Its row in the factors.
  int pivot;  // LAPACK's pivot for the step whose number is this lane's.
};

// Returns the step of the first zero pivot, from 1, or 0.
template <class T, int N>
__device__ int Eliminate(const Group<T, N>& group, int rows, int steps, bool no_pivot,
                         Row<T, N>& row) {
  Tile<T, N>& tile = group.tile;
  int info = 0;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= steps) break;
    const bool candidate = no_pivot ? row.place == k : row.place >= k && row.place < rows;
    const Real<T> magnitude = Abs1(row.at[k]);
    const unsigned key = candidate ? Key(magnitude) + 1 : 0;
    bool chosen = key == LargestOfLanes<N>(key);
    if (__popc(__ballot_sync(kWholeWarp, chosen)) > kWarp / N) {
      chosen = WinsTie<N>(chosen, RestOfKey(magnitude), row.place);
    }
    if (chosen) {
      tile.rows[k].Write(row.at, k);
      tile(k, N) = row.rhs;
      tile.order[k] = row.place;
    }
    __syncwarp();
    const int vacated = tile.order[k];
    row.place = chosen ? k : (row.place == k ? vacated : row.place);
    if (group.lane == k) row.pivot = vacated + 1;

    const T pivot = tile(k, k);
    if (pivot == T(0) && info == 0) info = k + 1;
    if (row.place > k && row.place < rows && pivot != T(0)) {
      const T factor = row.at[k] = row.at[k] / pivot;
      tile.rows[k].Scan(k + 1, N - 1,
                        [&](int j, T top) { row.at[j] = MinusProduct(row.at[j], factor, top); });
      row.rhs = MinusProduct(row.rhs, factor, tile(k, N));
    }
  }
  __syncwarp();
  return info;
}

template <class T, int N>
__device__ void StoreFactors(const Group<T, N>& group, const LuJob<T>& job, int pivot, bool blank) {
  const int rows = static_cast<int>(job.a.rows);
  const int cols = static_cast<int>(job.a.cols);
  if (!group.live || group.lane >= cols) return;
  if (group.lane < rows) job.pivots(group.b, group.lane) = blank ? 0 : pivot;
  T* target = job.out.Matrix(group.b) + group.lane;
#pragma unroll 4
  for (int i = 0; i < rows; ++i) target[i * cols] = blank ? Blank<T>() : group.tile(i, group.lane);
}

template <class T, int N>
__device__ void StoreDeterminant(const Group<T, N>& group, const LuJob<T>& job, int pivot,
                                 int info) {
  const int lane = group.lane;
  const T diagonal = lane < job.a.rows ? group.tile(lane, lane) : T(1);
  auto det = Determinant<T>::Of(pivot == lane + 1 ? diagonal : -diagonal);
  for (int distance = N / 2; distance > 0; distance /= 2) {
    det = det * group.From(lane ^ distance, det);
  }
  if (group.live && lane == 0) det.Store(info, job.out, job.log_abs, group.b);
}

template <class T, int N>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 32>)
    LuKernel(LuJob<T> job) {
  const auto group = Group<T, N>::Mine(job.info.count);
  Tile<T, N>& tile = group.tile;
  const int lane = group.lane;
  const int rows = static_cast<int>(job.a.rows);
  const int steps = min(rows, static_cast<int>(job.a.cols));
  const bool one_rhs = job.goal == LuGoal::kSolve && job.rhs.cols == 1;

  Row<T, N> row;
  row.rhs = one_rhs && lane < rows ? job.rhs.Matrix(group.b)[lane] : T(0);
  row.place = lane;
  row.pivot = lane + 1;
  const bool finite = group.LoadColumn(job.a, Part(), row.at) && IsFinite(row.rhs);
#pragma unroll
  for (int i = 0; i < N; ++i) tile(i, lane) = row.at[i];
  __syncwarp();
  tile.rows[lane].Read(row.at);
  __syncwarp();

  int info = Eliminate(group, rows, steps, job.no_pivot, row);
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;

  if (one_rhs) {
    const T x = SweepAcross<true>(group, rows, Sweep::kDivide, lane < rows ? tile(lane, N) : T(0));
    if (group.live && lane < rows) job.out.Matrix(group.b)[lane] = info == 0 ? x : Blank<T>();
  } else if (job.goal == LuGoal::kDeterminant) {
    StoreDeterminant(group, job, row.pivot, info);
    info = min(info, 0);
  } else {
    // The inverse comes from X A = I, whose residual is the one that LAPACK keeps small. That is a
    // solve with the transposed factors.
    const bool inverse = job.goal == LuGoal::kInverse;
    if (inverse) {
#pragma unroll
      for (int j = 0; j < N; ++j) tile(j, row.place) = row.at[j];
    } else {
      tile.rows[row.place].Write(row.at);
    }
    tile.order[row.place] = lane;
    __syncwarp();
    if (job.goal == LuGoal::kFactors) {
      StoreFactors(group, job, row.pivot, info < 0);
    } else {
      const Sweeps sweeps = inverse ? Sweeps{Sweep::kDivide, Sweep::kUnit, false, true}
                                    : Sweeps{Sweep::kUnit, Sweep::kDivide, true, false};
      if (group.Vote(!SolveColumns(group, rows, sweeps, job.rhs, job.out)) != 0) {
        info = kInfoNotFinite;
      }
      group.BlankIf(info != 0, job.out);
    }
  }
  if (group.live && lane == 0) job.info(group.b) = info;
}

}  // namespace

template <class T>
bool TrySmallLu(Context& context, const LuJob<T>& job) {
  if (!IsSmallSystem(job.a, job.rhs)) return false;
  LuJob<T> oriented = job;
  if (job.goal == LuGoal::kInverse) oriented.out = job.out.Transposed();
  LaunchGroups<T>(std::max(job.a.rows, job.a.cols), job.info.count, [&](auto size, Grid grid) {
    Launch(context, LuKernel<T, size.value>, grid, oriented);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallLu, LuJob);

}  // namespace linalgd::cuda
