#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/warp/sweeps.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// Puts the factors in the tile as the sweeps want them, and returns whether this lane's are finite.
template <class T, int N>
__device__ bool LoadFactors(const Group<T, N>& group, const SubstitutionArgs<T>& args) {
  const bool cholesky = args.factors == Factors::kCholesky;
  const bool whole = args.factors == Factors::kLu;
  const Pattern pattern =
      whole ? Pattern()
            : Pattern::Triangle(args.upper, args.unit ? Pattern::kOnes : Pattern::kStored);
  T column[N];
  const bool finite = group.LoadColumn(args.a, pattern, column);

  Tile<T, N>& tile = group.tile;
  const int j = group.lane;
  // A Cholesky factor fills both triangles, with the diagonal of L.
  if (cholesky || args.trans != Transpose::kNo) {
    const bool conjugate = cholesky || args.trans == Transpose::kConjugate;
    T mirrored[N];
#pragma unroll
    for (int i = 0; i < N; ++i) mirrored[i] = conjugate ? Conj(column[i]) : column[i];
    tile.rows[j].Write(mirrored);
    if (!cholesky) return finite;
    __syncwarp();
  }
  const unsigned as_stored =
      cholesky ? group.RowsOf(args.a, Pattern::Triangle(args.upper, args.upper ? Pattern::kOnes
                                                                               : Pattern::kStored))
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
__device__ Sweeps SweepsFor(const SubstitutionArgs<T>& args) {
  const bool plain = args.trans == Transpose::kNo;
  if (args.factors == Factors::kCholesky) {
    return {
        .forward = Sweep::kDivide, .backward = Sweep::kDivideByConjugate, .hermitian = !args.rhs};
  }
  if (args.factors == Factors::kLu) {
    return {plain ? Sweep::kUnit : Sweep::kDivide, plain ? Sweep::kDivide : Sweep::kUnit, plain,
            !plain};
  }
  const Sweep sweep = args.unit ? Sweep::kUnit : Sweep::kDivide;
  return args.upper == plain ? Sweeps{Sweep::kSkip, sweep} : Sweeps{sweep, Sweep::kSkip};
}

template <class T, int N, bool kOneColumn>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 32>)
    SubstitutionKernel(SubstitutionArgs<T> args) {
  const auto group = Group<T, N>::Mine(args.info.count);
  const int n = static_cast<int>(args.a.rows);
  const int lane = group.lane;
  bool finite = LoadFactors(group, args);
  const bool valid = args.factors != Factors::kLu || LoadPivots(group, args.pivots, n);
  __syncwarp();

  int info = __ffs(group.Vote(!args.unit && lane < n && group.tile(lane, lane) == T(0)));
  if (!valid) info = kInfoInvalidPivots;
  if (args.verdict) {
    info = args.verdict(group.b);
    finite = true;
  }
  if constexpr (kOneColumn) {
    finite &= SolveOneColumn(group, n, SweepsFor(args), args.rhs, args.out);
  } else {
    finite &= SolveColumns(group, n, SweepsFor(args), args.rhs, args.out);
  }
  if (group.Vote(!finite) != 0) info = kInfoNotFinite;
  if (group.live && lane == 0) args.info(group.b) = info;
  group.BlankIf(info != 0, args.out);
}

}  // namespace

template <class T>
bool TrySmallSubstitution(Context& context, const SubstitutionArgs<T>& args) {
  if (!IsSmallSystem(args.a, args.rhs)) return false;
  LaunchGroups<T, 4, 8, 16, 32>(args.a.rows, args.info.count, [&](auto size, Grid grid) {
    constexpr int N = size.value;
    Launch(context,
           args.rhs.cols == 1 ? SubstitutionKernel<T, N, true> : SubstitutionKernel<T, N, false>,
           grid, args);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallSubstitution, SubstitutionArgs);

}  // namespace linalgd::cuda
