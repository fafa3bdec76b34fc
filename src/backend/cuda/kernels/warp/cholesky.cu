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
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= n) break;
    const Real<T> pivot = group.From(k, Re(column[k]));
    if (!(pivot > 0) && info == 0) info = k + 1;
    const Real<T> root = std::sqrt(pivot);
    // Finished lanes divide the pivot, since a zero would take the division's slow path.
    const T quotient = (lane > k && lane < n ? column[k] : T(pivot)) / root;
    column[k] = lane > k ? quotient : T(lane == k ? root : 0);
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
  LaunchGroups<T>(args.a.rows, args.info.count, [&](auto size, Grid grid) {
    Launch(context, CholeskyKernel<T, size.value>, grid, args);
  });
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TrySmallCholesky, CholeskyArgs);

}  // namespace linalgd::cuda
