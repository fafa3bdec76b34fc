// The Cholesky factor, and a solve with it, by one thread.
#include "backend/cuda/kernels/common/divisor.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/thread/transfer.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// Leaves the lower triangle, or the conjugate transpose of the upper one, with zeros above.
template <class T, int N>
__device__ void LoadLower(const Transfer& transfer, const Stack<T>& from, bool upper,
                          T (&l)[N][N]) {
  transfer.Load(from, l, T(1));
#pragma unroll
  for (int k = 0; k < N * N; ++k) {
    const int i = k / N;
    const int j = k % N;
    if (i < j) continue;
    if (upper) l[i][j] = Conj(l[j][i]);
    if (i > j) l[j][i] = T(0);
  }
}

template <class T, int N>
__global__ void __launch_bounds__(kTinyThreads) FactorKernel(const CholeskyArgs<T> args) {
  const Transfer transfer(args.a);
  if (transfer.is_idle()) return;
  T l[N][N];
  LoadLower(transfer, args.a, args.upper, l);
#pragma unroll
  for (int k = 0; k < N; ++k) l[k][k] = Re(l[k][k]);
  int info = AllFinite(l) ? 0 : kInfoNotFinite;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= args.a.rows) break;
    if (!(Re(l[k][k]) > 0) && info == 0) info = k + 1;
    l[k][k] = std::sqrt(Re(l[k][k]));
    const Divisor<Real<T>> root(Re(l[k][k]));
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      l[i][k] =
          FromParts<T>(root.Divide(Re(l[i][k])), kIsComplex<T> ? root.Divide(Im(l[i][k])) : 0);
#pragma unroll
      for (int j = k + 1; j <= i; ++j) l[i][j] = MinusProduct(l[i][j], l[i][k], Conj(l[j][k]));
    }
  }
  transfer.Store<N, N>(args.out, info != 0, [&](int i, int j) {
    return args.upper && i != j ? (i < j ? Conj(l[j][i]) : T(0)) : l[i][j];
  });
  transfer.StoreNumber(args.info, info);
}

template <class T, int N>
__global__ void __launch_bounds__(kTinyThreads) SolveKernel(const SubstitutionArgs<T> args) {
  const Transfer transfer(args.a);
  if (transfer.is_idle()) return;
  T l[N][N];
  T x[N][1];
  LoadLower(transfer, args.a, args.upper, l);
  transfer.Load(args.rhs, x);
  int info = AllFinite(l) && AllFinite(x) ? 0 : kInfoNotFinite;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= args.a.rows) break;
    if (l[k][k] == T(0) && info == 0) info = k + 1;
#pragma unroll
    for (int j = 0; j < k; ++j) x[k][0] = MinusProduct(x[k][0], l[k][j], x[j][0]);
    x[k][0] = x[k][0] / l[k][k];
  }
#pragma unroll
  for (int k = N - 1; k >= 0; --k) {
    if (k >= args.a.rows) continue;
#pragma unroll
    for (int i = k + 1; i < N; ++i) x[k][0] = MinusProduct(x[k][0], Conj(l[i][k]), x[i][0]);
    x[k][0] = x[k][0] / Conj(l[k][k]);
  }
  transfer.Store<N, 1>(args.out, info != 0, [&](int i, int) { return x[i][0]; });
  transfer.StoreNumber(args.info, info);
}

}  // namespace

template <class T>
bool TryTinyCholesky(Context& context, const CholeskyArgs<T>& args) {
  return LaunchTiny(args.a, [&](auto size, Grid grid) {
    Launch(context, FactorKernel<T, size.value>, grid, args);
  });
}

template <class T>
bool TryTinySubstitution(Context& context, const SubstitutionArgs<T>& args) {
  if (args.factors != Factors::kCholesky || args.rhs.cols != 1 || !IsDense(args.rhs)) return false;
  return LaunchTiny(args.a, [&](auto size, Grid grid) {
    Launch(context, SolveKernel<T, size.value>, grid, args);
  });
}

LINALGD_INSTANTIATE_KERNEL(TryTinyCholesky, CholeskyArgs);
LINALGD_INSTANTIATE_KERNEL(TryTinySubstitution, SubstitutionArgs);

}  // namespace linalgd::cuda
