// LU with partial pivoting by one thread. Registers cannot be indexed, so rows are exchanged by
// selecting.
#include "backend/cuda/kernels/common/divisor.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/thread/transfer.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class V>
__device__ void SwapIf(bool condition, V& a, V& b) {
  // Of values: a choice between the references would put the matrix in memory.
  const V first = a;
  const V second = b;
  a = condition ? second : first;
  b = condition ? first : second;
}

template <class T, int N, LuGoal kGoal>
struct TinyLu {
  T a[N][N];
  T x[N][1];
  int rows[N];  // The pivots; for the inverse, the row of A that each row of the factors came from.

  // Returns the step of the first zero pivot, from 1, or 0.
  __device__ int Factor(int n) {
    int info = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) rows[k] = k;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= n) break;
      Pivot(k);
      if (a[k][k] == T(0) && info == 0) info = k + 1;
      const Divisor<T> pivot(a[k][k] == T(0) ? T(1) : T(a[k][k]));
#pragma unroll
      for (int i = k + 1; i < N; ++i) {
        a[i][k] = pivot.Divide(a[i][k]);
#pragma unroll
        for (int j = k + 1; j < N; ++j) a[i][j] = MinusProduct(a[i][j], a[i][k], a[k][j]);
        if (kGoal == LuGoal::kSolve) x[i][0] = MinusProduct(x[i][0], a[i][k], x[k][0]);
      }
    }
    return info;
  }

  __device__ void Pivot(int k) {
    // Flags, not the row's number: the compiler would turn a comparison with that into an index.
    bool beats_earlier[N];
    Real<T> largest = Abs1(a[k][k]);
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      beats_earlier[i] = Abs1(a[i][k]) > largest;
      largest = beats_earlier[i] ? Abs1(a[i][k]) : largest;
    }
    bool found = false;
#pragma unroll
    for (int i = N - 1; i > k; --i) {
      const bool chosen = beats_earlier[i] && !found;
      found |= chosen;
#pragma unroll
      for (int j = kGoal == LuGoal::kSolve ? k : 0; j < N; ++j) SwapIf(chosen, a[k][j], a[i][j]);
      if (kGoal == LuGoal::kSolve) SwapIf(chosen, x[k][0], x[i][0]);
      if (kGoal == LuGoal::kInverse) SwapIf(chosen, rows[k], rows[i]);
      if (kGoal == LuGoal::kFactors && chosen) rows[k] = i;
    }
  }

  __device__ void SubstituteBack(int n) {
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      if (k >= n) continue;
      x[k][0] = x[k][0] / a[k][k];
#pragma unroll
      for (int i = 0; i < k; ++i) x[i][0] = MinusProduct(x[i][0], a[i][k], x[k][0]);
    }
  }

  // As LAPACK's getri, it solves X U = I and then Y L = X in place.
  __device__ void Invert() {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const Divisor<T> diagonal(a[j][j]);
#pragma unroll
      for (int i = 0; i <= j; ++i) {
        T rest(i == j ? 1 : 0);
#pragma unroll
        for (int k = i; k < j; ++k) rest = MinusProduct(rest, a[i][k], a[k][j]);
        a[i][j] = diagonal.Divide(rest);
      }
    }
#pragma unroll
    for (int j = N - 2; j >= 0; --j) {
      T l[N];
#pragma unroll
      for (int k = j + 1; k < N; ++k) l[k] = a[k][j];
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (i > j) a[i][j] = T(0);
#pragma unroll
        for (int k = j + 1; k < N; ++k) a[i][j] = MinusProduct(a[i][j], a[i][k], l[k]);
      }
    }
  }
};

template <class T, int N, LuGoal kGoal>
__global__ void __launch_bounds__(kTinyThreads) TinyLuKernel(const LuArgs<T> args) {
  const Transfer transfer(args.a);
  if (transfer.is_idle()) return;
  const int n = static_cast<int>(args.a.rows);
  TinyLu<T, N, kGoal> lu;
  transfer.Load(args.a, lu.a, T(1));
  bool finite = AllFinite(lu.a);
  if constexpr (kGoal == LuGoal::kSolve) {
    transfer.Load(args.rhs, lu.x);
    finite &= AllFinite(lu.x);
  }
  const int zero_pivot = lu.Factor(n);
  const int info = finite ? zero_pivot : kInfoNotFinite;
  const auto entry = [&](int i, int j) { return lu.a[i][j]; };
  if constexpr (kGoal == LuGoal::kSolve) {
    lu.SubstituteBack(n);
    transfer.Store<N, 1>(args.out, info != 0, [&](int i, int) { return lu.x[i][0]; });
  } else if constexpr (kGoal == LuGoal::kInverse) {
    lu.Invert();
    transfer.Store<N, N>(args.out, info != 0, entry, [&](int j) { return lu.rows[j]; });
  } else {
    transfer.Store<N, N>(args.out, info < 0, entry);
    transfer.Store<N, 1>(args.pivots, info < 0, [&](int k, int) { return lu.rows[k] + 1; });
  }
  transfer.StoreNumber(args.info, info);
}

// Such a matrix does not stay in the registers, and a group of lanes is faster.
template <class T>
constexpr bool Spills(int64_t n) {
  return n > 4 && sizeof(T) > 4;
}

}  // namespace

template <class T>
bool TryTinyLu(Context& context, const LuArgs<T>& args) {
  const bool solves = args.goal == LuGoal::kSolve;
  if (args.a.rows != args.a.cols || args.no_pivot || args.goal == LuGoal::kDeterminant ||
      (solves && (args.rhs.cols != 1 || !IsDense(args.rhs)))) {
    return false;
  }
  return !Spills<T>(args.a.rows) && LaunchTiny(args.a, [&](auto size, Grid grid) {
    constexpr int N = size.value;
    if constexpr (!Spills<T>(N)) {
      const auto other = args.goal == LuGoal::kInverse ? TinyLuKernel<T, N, LuGoal::kInverse>
                                                       : TinyLuKernel<T, N, LuGoal::kFactors>;
      Launch(context, solves ? TinyLuKernel<T, N, LuGoal::kSolve> : other, grid, args);
    }
  });
}

LINALGD_INSTANTIATE_KERNEL(TryTinyLu, LuArgs);

}  // namespace linalgd::cuda
