// QR by one thread. Zeros pad the matrix, so the product of the reflectors is its
// complete Q.
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/thread/courier.cuh"
#include "backend/cuda/kernels/thread/reflectors.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kTinyThreads) TinyQrKernel(const QrJob<T> job) {
  const Courier courier(job.a);
  if (courier.is_idle()) return;
  T a[N][N];
  T tau[N] = {};
  courier.Load(job.a, a);
  const bool failed = !AllFinite(a);
  const int steps = static_cast<int>(std::min(job.a.rows, job.a.cols));
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k < steps) tau[k] = EliminateColumn(a, k);
  }
  courier.StoreNumber(job.info, failed ? kInfoNotFinite : 0);
  const bool compact = static_cast<bool>(job.h);
  courier.Store<N, N>(compact ? job.h : job.r, failed,
                      [&](int i, int j) { return i <= j || compact ? a[i][j] : T(0); });
  if (compact) courier.Store<N, 1>(job.tau, failed, [&](int k, int) { return tau[k]; });
  if (!job.q) return;

#pragma unroll
  for (int k = N - 1; k >= 0; --k) {
    if (k < steps) ReflectLaterColumns(a, k, tau[k]);
#pragma unroll
    for (int i = 0; i < N; ++i)
      a[i][k] = i < k ? T(0) : (i == k ? T(1) - tau[k] : MinusProduct(T(0), tau[k], a[i][k]));
  }
  courier.Store<N, N>(job.q, failed, [&](int i, int j) { return a[i][j]; });
}

}  // namespace

template <class T>
bool TryTinyQr(Context& context, const QrJob<T>& job) {
  return LaunchTiny(job.a, [&](auto size, Grid grid) {
    Launch(context, TinyQrKernel<T, size.value>, grid, job);
  });
}

LINALGD_INSTANTIATE_KERNEL(TryTinyQr, QrJob);

}  // namespace linalgd::cuda
