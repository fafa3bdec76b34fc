#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/warp/group.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// A lane keeps a column of U, where A = U^H U. Row k of the tile receives row k of U.
template <class T, int N>
__global__ void __launch_bounds__(kGroupThreads<T, N>, kGroupBlocks<T, N, 64>)
    CholeskyKernel(CholeskyArgs<T> args) {
  const auto group = Group<T, N>::Mine(args.info.count);
  Tile<T, N>& tile = group.tile;
  const int n = static_cast<int>(args.a.rows);
  const int lane = group.lane;

  T column[N];
  const bool finite =
      group.LoadColumn(args.a, Pattern::Triangle(args.upper, Pattern::kReal), column);
  // The transpose of a lower triangle is the upper one of conj(A), whose factor is L^T.
  if (!args.upper) {
#pragma unroll
    for (int i = 0; i < N; ++i) tile(i, lane) = column[i];
    __syncwarp();
    tile.rows[lane].Read(column);
    __syncwarp();
  }

  int info = 0;
  Real<T> own_pivot = Re(column[0]);
#pragma unroll
  for (int k = 0; k < N; ++k) {
    // Between these branches, the steps overlap. One beyond the matrix has only zeros to divide.
    if (k % 2 == 0 && k >= n) break;
    const Real<T> pivot = group.From(k, k < n ? own_pivot : 1);
    if (!(pivot > 0) && info == 0) info = k + 1;
    const PivotRoot<Real<T>> divisor(pivot);
    const T quotient = divisor.Divide(column[k]);
    column[k] = lane > k ? quotient : T(lane == k ? divisor.root : 0);
    // The next pivot's lane need not wait for the tile.
    if (k + 1 < N) own_pivot = Re(MinusProduct(column[k + 1], Conj(quotient), quotient));
    tile(k, lane) = column[k];
    __syncwarp();
    tile.rows[k].Scan(k + 1, N - 1, [&](int i, T entry) {
      column[i] = MinusProduct(column[i], Conj(entry), column[k]);
    });
  }

  if (group.Vote(!finite) != 0) info = kInfoNotFinite;
  if (!args.upper) tile.rows[min(lane, n - 1)].Read(column);
  if (group.live && lane == 0) args.info(group.b) = info;
  group.StoreColumn(args.out, info != 0, [&](int i) { return column[i]; });
}

}  // namespace

template <class T>
bool TrySmallCholesky(Context& context, const CholeskyArgs<T>& args) {
  if (!IsSmallSystem(args.a)) return false;
  LaunchGroups<T, 4, 8, 16, 32>(args.a.rows, args.info.count, [&](auto size, Grid grid) {
    Launch(context, CholeskyKernel<T, size.value>, grid, args);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallCholesky, CholeskyArgs);

}  // namespace linalgd::cuda
