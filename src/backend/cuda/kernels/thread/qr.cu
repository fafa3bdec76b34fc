// QR by one thread. Zeros pad the matrix, so the product of the reflectors is its
// complete Q.
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/thread/reflectors.cuh"
#include "backend/cuda/kernels/thread/transfer.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kTinyThreads) TinyQrKernel(const QrArgs<T> args) {
  const Transfer transfer(args.a);
  if (transfer.is_idle()) return;
  T a[N][N];
  T tau[N] = {};
  transfer.Load(args.a, a);
  const bool failed = !AllFinite(a);
  const int steps = static_cast<int>(std::min(args.a.rows, args.a.cols));
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k < steps) tau[k] = EliminateColumn(a, k);
  }
  transfer.StoreNumber(args.info, failed ? kInfoNotFinite : 0);
  const bool compact = static_cast<bool>(args.h);
  transfer.Store<N, N>(compact ? args.h : args.r, failed,
                       [&](int i, int j) { return i <= j || compact ? a[i][j] : T(0); });
  if (compact) transfer.Store<N, 1>(args.tau, failed, [&](int k, int) { return tau[k]; });
  if (!args.q) return;

#pragma unroll
  for (int k = N - 1; k >= 0; --k) {
    if (k < steps) ReflectLaterColumns(a, k, tau[k]);
#pragma unroll
    for (int i = 0; i < N; ++i)
      a[i][k] = i < k ? T(0) : (i == k ? T(1) - tau[k] : MinusProduct(T(0), tau[k], a[i][k]));
  }
  transfer.Store<N, N>(args.q, failed, [&](int i, int j) { return a[i][j]; });
}

}  // namespace

template <class T>
bool TryTinyQr(Context& context, const QrArgs<T>& args) {
  return LaunchTiny(args.a, [&](auto size, Grid grid) {
    Launch(context, TinyQrKernel<T, size.value>, grid, args);
  });
}

LINALGD_INSTANTIATE_KERNEL(TryTinyQr, QrArgs);

}  // namespace linalgd::cuda
