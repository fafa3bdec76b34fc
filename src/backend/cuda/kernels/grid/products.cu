#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/products.h"

namespace linalgd::cuda {
namespace {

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
      T& entry = c(row(e), col(e));
      const T product = Scaled(sums[e], job.alpha);
      entry = job.beta == T(0) ? product : product + Scaled(entry, job.beta);
    }
  };
  Device(context).ForEach(job.c.count, down, CeilDiv(job.c.cols, kSide), tile);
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
  } else {
    Multiply<4>(context, job);
  }
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryGemm, GemmJob);

}  // namespace linalgd::cuda
