// Least squares by one thread, for one right-hand side, which rides along as a further column.
#include "backend/cuda/kernels/common/largest.cuh"
#include "backend/cuda/kernels/common/reciprocal.cuh"
#include "backend/cuda/kernels/common/verdict.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/thread/reflectors.cuh"
#include "backend/cuda/kernels/thread/transfer.cuh"
#include "backend/full_rank.h"

namespace linalgd::cuda {
namespace {

constexpr int kRows = 8;
constexpr int kCols = 4;

// Leaves the solution in the last column. Returns whether R surely has full rank.
template <class T>
__device__ bool Solve(T (&r)[kRows][kCols + 1], int n, double rcond) {
  Real<T> squares = 0;
  Real<T> inverse_squares = 0;
  T inverse[kCols][kCols] = {};
#pragma unroll
  for (int i = kCols - 1; i >= 0; --i) {
    if (i >= n) {
      r[i][kCols] = T(0);
      continue;
    }
    const Real<T> reciprocal = QuickReciprocal(Re(r[i][i]));
#pragma unroll
    for (int j = i; j <= kCols; ++j) {
      T rest = j == kCols ? r[i][j] : T(i == j ? 1 : 0);
#pragma unroll
      for (int k = i + 1; k < kCols; ++k) {
        if (k <= j) rest = MinusProduct(rest, r[i][k], j == kCols ? r[k][j] : inverse[k][j]);
      }
      if (j == kCols) {
        r[i][j] = rest * reciprocal;
      } else {
        inverse[i][j] = rest * reciprocal;
        squares += Square(r[i][j]);
        inverse_squares += Square(inverse[i][j]);
      }
    }
  }
  return SurelyHasFullRank<T>(squares, inverse_squares, n, rcond);
}

template <class T>
__global__ void __launch_bounds__(kTinyThreads) TinyLstsqKernel(const LstsqArgs<T> args) {
  const Transfer transfer(args.a, false);
  if (transfer.is_idle()) return;
  const int n = static_cast<int>(args.a.cols);
  T a[kRows][kCols];
  T rhs[kRows][1];
  transfer.Load(args.a, a);
  transfer.Load(args.rhs, rhs);
  T all[kRows][kCols + 1];
  Largest<T> of_a;
  Largest<T> of_rhs;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kCols; ++j) all[i][j] = of_a.See(a[i][j]);
    all[i][kCols] = of_rhs.See(rhs[i][0]);
  }
#pragma unroll
  for (int k = 0; k < kCols; ++k) {
    if (k < n) EliminateColumn(all, k);
  }
  Real<T> residual = 0;
#pragma unroll
  for (int i = 1; i < kRows; ++i) residual += i < n ? 0 : Square(all[i][kCols]);

  const bool full_rank = Solve(all, n, args.rcond);
  const int info = JudgeLeastSquares(of_a.value(), of_rhs.value(), full_rank, args.sweep_limit);
  transfer.Store<kCols, 1>(args.x, info != 0, [&](int i, int) { return all[i][kCols]; });
  transfer.StoreNumber(args.residuals, info == 0 ? residual : Blank<Real<T>>());
  transfer.StoreNumber(args.rank, info == 0 ? n : 0);
  transfer.StoreNumber(args.info, info);
}

}  // namespace

template <class T>
bool TryTinyLstsq(Context& context, const LstsqArgs<T>& args) {
  const Stack<T>& a = args.a;
  if (a.rows > kRows || a.cols > std::min<int64_t>(a.rows, kCols) || args.rhs.cols != 1 ||
      !IsDense(a) || !IsDense(args.rhs)) {
    return false;
  }
  Launch(context, TinyLstsqKernel<T>, Transfer::GridFor(a, false), args);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryTinyLstsq, LstsqArgs);

}  // namespace linalgd::cuda
