#include "backend/cuda/kernels/block/squares/copies.cuh"
#include "backend/cuda/kernels/block/squares/product.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/products.h"

namespace linalgd::cuda {
namespace {

template <class T>
__device__ void Accumulate(const GemmJob<T>& job, T sum, T& entry) {
  const T product = Scaled(sum, job.alpha);
  entry = job.beta == T(0) ? product : product + Scaled(entry, job.beta);
}

// A thread makes kSide x kSide entries, straight from the cache. Its rows are spread, so that
// neighbouring threads read neighbouring entries.
template <int kSide, class T>
void Multiply(Context& context, const GemmJob<T>& job) {
  const Stack<T> all_a = job.trans_a == Transpose::kNo ? job.a : job.a.Transposed();
  const Stack<T> all_b = job.trans_b == Transpose::kNo ? job.b : job.b.Transposed();
  const int down = Narrow(CeilDiv(job.c.rows, kSide));
  const auto tile = [=] __device__(int64_t item, int64_t top, int64_t strip) {
    const Mat<T> a = ViewOf(all_a, item);
    const Mat<T> b = ViewOf(all_b, item);
    const Mat<T> c = ViewOf(job.c, item);
    const auto row = [&](int e) { return static_cast<int>(top) + (e % kSide * down); };
    const auto col = [&](int e) { return (static_cast<int>(strip) * kSide) + (e / kSide); };
    const auto read = [](T x, Transpose trans) {
      return trans == Transpose::kConjugate ? Conj(x) : x;
    };
    T sums[kSide * kSide] = {};
#pragma unroll 2
    for (int k = 0; k < a.cols; ++k) {
#pragma unroll
      for (int e = 0; e < kSide * kSide; ++e) {
        sums[e] = MinusProduct(sums[e], -read(a(min(row(e), c.rows - 1), k), job.trans_a),
                               read(b(k, min(col(e), c.cols - 1)), job.trans_b));
      }
    }
#pragma unroll
    for (int e = 0; e < kSide * kSide; ++e) {
      if (row(e) >= c.rows || col(e) >= c.cols) continue;
      Accumulate(job, sums[e], c(row(e), col(e)));
    }
  };
  Device(context).ForEach(job.c.count, down, CeilDiv(job.c.cols, kSide), tile);
}

// A warp takes a product, whose factors are not transposed any more.
template <class T>
__global__ void __launch_bounds__(kWarp)
    SquareProductKernel(LINALGD_GRID_CONSTANT const GemmJob<T> job) {
  using Product = SquareProduct<T, kWarp>;
  const int64_t b = blockIdx.x;
  const Mat<T> c = ViewOf(job.c, b);
  const int inner = static_cast<int>(job.a.cols);
  T* left = reinterpret_cast<T*>(DynamicShared());
  T* right = left + (inner * Product::kLeftStep);
  StartSquare<T>({left, c.rows, inner, 1, Product::kLeftStep}, SquareAt(job.a, job.a.Matrix(b)));
  StartSquare<T>({right, inner, c.cols, Product::kRightStep, 1}, SquareAt(job.b, job.b.Matrix(b)));
  AwaitCopies();
  // conj(a) b is the conjugate of a conj(b).
  const bool turned = job.trans_a == Transpose::kConjugate;
  Product product;
  product.Add(left, right, inner, turned != (job.trans_b == Transpose::kConjugate));
  product.Each([&](int i, int j, T sum) {
    if (i < c.rows && j < c.cols) Accumulate(job, turned ? Conj(sum) : sum, c(i, j));
  });
}

template <class T>
void MultiplyByWarps(Context& context, GemmJob<T> job) {
  using Product = SquareProduct<T, kWarp>;
  if (job.trans_a != Transpose::kNo) job.a = job.a.Transposed();
  if (job.trans_b != Transpose::kNo) job.b = job.b.Transposed();
  const int64_t bytes = job.a.cols * (Product::kLeftStep + Product::kRightStep) * sizeof(T);
  Launch(context, SquareProductKernel<T>, {job.c.count, kWarp, Narrow(bytes)}, job);
}

}  // namespace

template <class T>
bool TryGemm(Context& context, const GemmJob<T>& job) {
  // Up to here, larger tiles would leave too few threads along a column.
  constexpr int64_t kMostRowsForSmallTiles = 16;
  if (std::max({job.a.rows, job.a.cols, job.b.rows, job.b.cols}) > kLargestSmallOrder ||
      !HasShortSteps(job.a) || !HasShortSteps(job.b) || !HasShortSteps(job.c)) {
    return false;
  }
  if (job.c.rows <= kMostRowsForSmallTiles || job.c.cols < 4) {
    Multiply<2>(context, job);
  } else if (job.c.cols > kMostRowsForSmallTiles) {
    MultiplyByWarps(context, job);
  } else {
    Multiply<4>(context, job);
  }
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryGemm, GemmJob);

}  // namespace linalgd::cuda
