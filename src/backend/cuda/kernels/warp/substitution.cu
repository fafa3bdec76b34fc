#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/warp/sweeps.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// Puts the factors in the tile as the sweeps want them, and returns whether this lane's are finite.
template <class T, int N>
__device__ bool LoadFactors(const Group<T, N>& group, const SubstitutionJob<T>& job) {
  const bool cholesky = job.factors == Factors::kCholesky;
  const bool whole = job.factors == Factors::kLu;
  const Part part =
      whole ? Part() : Part::Triangle(job.upper, job.unit ? Part::kOnes : Part::kStored);
  T column[N];
  const bool finite = group.LoadColumn(job.a, part, column);

  Tile<T, N>& tile = group.tile;
  const int j = group.lane;
  // A Cholesky factor fills both triangles, with the diagonal of L.
  if (cholesky || job.trans != Transpose::kNo) {
    const bool conjugate = cholesky || job.trans == Transpose::kConjugate;
    T mirrored[N];
#pragma unroll
    for (int i = 0; i < N; ++i) mirrored[i] = conjugate ? Conj(column[i]) : column[i];
    tile.rows[j].Write(mirrored);
    if (!cholesky) return finite;
    __syncwarp();
  }
  const unsigned as_stored =
      cholesky
          ? group.RowsOf(job.a, Part::Triangle(job.upper, job.upper ? Part::kOnes : Part::kStored))
          : kWholeWarp;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if ((as_stored & (1U << i)) != 0) tile(i, j) = column[i];
  }
  return finite;
}

// Sets the tile's order from the pivots, each of which is read once. Returns whether they are
// valid.
template <class T, int N>
__device__ bool LoadPivots(const Group<T, N>& group, const Stack<int32_t>& pivots, int n) {
  const int lane = group.lane;
  const int pivot = lane < n ? pivots(group.b, lane) : lane + 1;
  const bool valid = lane >= n || (pivot > lane && pivot <= n);
  const int partner = valid ? pivot - 1 : lane;
  int row = lane;
  for (int k = n - 1; k >= 0; --k) {
    const int other = group.From(k, partner);
    row = row == k ? other : (row == other ? k : row);
  }
  group.tile.order[lane] = row;
  return group.Vote(!valid) == 0;
}

template <class T>
__device__ Sweeps SweepsFor(const SubstitutionJob<T>& job) {
  const bool plain = job.trans == Transpose::kNo;
  if (job.factors == Factors::kCholesky) {
    return {
        .forward = Sweep::kDivide, .backward = Sweep::kDivideByConjugate, .hermitian = !job.rhs};
  }
  if (job.factors == Factors::kLu) {
    return {plain ? Sweep::kUnit : Sweep::kDivide, plain ? Sweep::kDivide : Sweep::kUnit, plain,
            !plain};
  }
  const Sweep sweep = job.unit ? Sweep::kUnit : Sweep::kDivide;
  return job.upper == plain ? Sweeps{Sweep::kSkip, sweep} : Sweeps{sweep, Sweep::kSkip};
}

template <class T, int N, bool kOneColumn>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 32>)
    SubstitutionKernel(SubstitutionJob<T> job) {
  const auto group = Group<T, N>::Mine(job.info.count);
  const int n = static_cast<int>(job.a.rows);
  const int lane = group.lane;
  bool finite = LoadFactors(group, job);
  const bool valid = job.factors != Factors::kLu || LoadPivots(group, job.pivots, n);
  __syncwarp();

  int info = __ffs(group.Vote(!job.unit && lane < n && group.tile(lane, lane) == T(0)));
  if (!valid) info = kInfoInvalidPivots;
  if (job.verdict) {
    info = job.verdict(group.b);
    finite = true;
  }
  if constexpr (kOneColumn) {
    finite &= SolveOneColumn(group, n, SweepsFor(job), job.rhs, job.out);
  } else {
    finite &= SolveColumns(group, n, SweepsFor(job), job.rhs, job.out);
  }
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;
  if (group.live && lane == 0) job.info(group.b) = info;
  group.BlankIf(info != 0, job.out);
}

}  // namespace

template <class T>
bool TrySmallSubstitution(Context& context, const SubstitutionJob<T>& job) {
  if (!IsSmallSystem(job.a, job.rhs)) return false;
  LaunchGroups<T>(job.a.rows, job.info.count, [&](auto size, Grid grid) {
    constexpr int N = size.value;
    Launch(context,
           job.rhs.cols == 1 ? SubstitutionKernel<T, N, true> : SubstitutionKernel<T, N, false>,
           grid, job);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallSubstitution, SubstitutionJob);

}  // namespace linalgd::cuda
