#include "backend/cuda/kernels/block/patches/patch.cuh"
#include "backend/cuda/kernels/block/squares/copies.cuh"
#include "backend/cuda/kernels/block/squares/product.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/products.h"

namespace linalgd::cuda {
namespace {

template <class T>
__device__ void Accumulate(const GemmArgs<T>& args, T sum, T& entry) {
  const T product = Scaled(sum, args.alpha);
  entry = args.beta == T(0) ? product : product + Scaled(entry, args.beta);
}

// A thread makes kSide x kSide entries, straight from the cache. Its rows are spread, so that
// neighbouring threads read neighbouring entries.
template <int kSide, class T>
void Multiply(Context& context, const GemmArgs<T>& args) {
  const Stack<T> all_a = args.trans_a == Transpose::kNo ? args.a : args.a.Transposed();
  const Stack<T> all_b = args.trans_b == Transpose::kNo ? args.b : args.b.Transposed();
  const int down = Narrow(CeilDiv(args.c.rows, kSide));
  const auto tile = [=] __device__(int64_t item, int64_t top, int64_t strip) {
    const Mat<T> a = ViewOf(all_a, item);
    const Mat<T> b = ViewOf(all_b, item);
    const Mat<T> c = ViewOf(args.c, item);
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
        sums[e] = MinusProduct(sums[e], -read(a(min(row(e), c.rows - 1), k), args.trans_a),
                               read(b(k, min(col(e), c.cols - 1)), args.trans_b));
      }
    }
#pragma unroll
    for (int e = 0; e < kSide * kSide; ++e) {
      if (row(e) >= c.rows || col(e) >= c.cols) continue;
      Accumulate(args, sums[e], c(row(e), col(e)));
    }
  };
  Device(context).ForEach(args.c.count, down, CeilDiv(args.c.cols, kSide), tile);
}

// A warp takes a product, whose factors are not transposed any more.
template <class T>
__global__ void __launch_bounds__(kWarp)
    SquareProductKernel(LINALGD_GRID_CONSTANT const GemmArgs<T> args) {
  using Product = SquareProduct<T, kWarp>;
  const int64_t b = blockIdx.x;
  const Mat<T> c = ViewOf(args.c, b);
  const int inner = static_cast<int>(args.a.cols);
  T* left = reinterpret_cast<T*>(DynamicShared());
  T* right = left + (inner * Product::kLeftStep);
  StartSquare<T>({left, c.rows, inner, 1, Product::kLeftStep}, SquareAt(args.a, args.a.Matrix(b)));
  StartSquare<T>({right, inner, c.cols, Product::kRightStep, 1},
                 SquareAt(args.b, args.b.Matrix(b)));
  AwaitCopies();
  // conj(a) b is the conjugate of a conj(b).
  const bool turned = args.trans_a == Transpose::kConjugate;
  Product product;
  product.Add(left, right, inner, turned != (args.trans_b == Transpose::kConjugate));
  product.Each([&](int i, int j, T sum) {
    if (i < c.rows && j < c.cols) Accumulate(args, turned ? Conj(sum) : sum, c(i, j));
  });
}

// The same on the tensor cores, which take their factors straight from device memory.
template <class T>
__global__ void __launch_bounds__(kWarp, 16)
    PatchProductKernel(LINALGD_GRID_CONSTANT const GemmArgs<T> args) {
  if constexpr (kHasTensorCores<T>) {
    constexpr int kPatches = kWarp / kPatchSide;
    using Strip = PatchStrip<T, kPatches>;
    const Mat<T> c = ViewOf(args.c, blockIdx.x);
    // With c by columns, the lanes of its transpose write neighbouring entries.
    Strip right[kPatches];
#pragma unroll
    for (int j = 0; j < kPatches; ++j)
      right[j].Load(ViewOf(args.b, blockIdx.x).From(0, j * kPatchSide));
    const Mat<T> rows = ViewOf(args.a, blockIdx.x).Transposed();
    Strip left;
    left.Load(rows);
#pragma unroll 1
    for (int top = 0; top < c.rows; top += kPatchSide) {
      Patch<T> sums[kPatches] = {};
#pragma unroll
      for (int e = 0; e < kPatches * kPatches; ++e)
        sums[e % kPatches].Add(right[e % kPatches].at[e / kPatches], left.at[e / kPatches]);
      left.Load(rows.From(0, top + kPatchSide));
#pragma unroll
      for (int e = 0; e < 2 * kPatches; ++e) {
        const int i = top + PatchCol();
        const int j = (e / 2 * kPatchSide) + PatchRow(e % 2);
        if (i < c.rows && j < c.cols) Accumulate(args, sums[e / 2].at[e % 2], c(i, j));
      }
    }
  }
}

template <class T>
void MultiplyByWarps(Context& context, GemmArgs<T> args) {
  using Product = SquareProduct<T, kWarp>;
  if (args.trans_a != Transpose::kNo) args.a = args.a.Transposed();
  if (args.trans_b != Transpose::kNo) args.b = args.b.Transposed();
  if constexpr (std::is_same_v<T, double>) {
    if (UsesTensorCores(context))
      return Launch(context, PatchProductKernel<T>, {args.c.count, kWarp}, args);
  }
  const int64_t bytes = args.a.cols * (Product::kLeftStep + Product::kRightStep) * sizeof(T);
  Launch(context, SquareProductKernel<T>, {args.c.count, kWarp, Narrow(bytes)}, args);
}

}  // namespace

template <class T>
bool TryGemm(Context& context, const GemmArgs<T>& args) {
  // Up to here, larger tiles would leave too few threads along a column.
  constexpr int64_t kMostRowsForSmallTiles = 16;
  if (std::max({args.a.rows, args.a.cols, args.b.rows, args.b.cols}) > kLargestSmallOrder ||
      !HasShortSteps(args.a) || !HasShortSteps(args.b) || !HasShortSteps(args.c)) {
    return false;
  }
  if (args.c.rows <= kMostRowsForSmallTiles || args.c.cols < 4) {
    Multiply<2>(context, args);
  } else if (args.c.cols > kMostRowsForSmallTiles) {
    MultiplyByWarps(context, args);
  } else {
    Multiply<4>(context, args);
  }
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryGemm, GemmArgs);

}  // namespace linalgd::cuda
