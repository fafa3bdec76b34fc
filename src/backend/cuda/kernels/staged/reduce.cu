// The reductions of a Hermitian matrix to a real tridiagonal one, and of a square matrix to a real
// bidiagonal one, in panels.
#include "backend/cuda/kernels/staged/panel.cuh"
#include "backend/cuda/primitives.h"

namespace linalgd::cuda {
namespace {

// A step takes A to H^H A H = A - v w^H - w v^H, where w = p - (tau / 2) (p^H v) v and p = tau A v.
// The left panel has v and w of each step, and the right one w and v. Only the upper triangle is
// read, and squares on the diagonal.
template <class T, bool kShared>
__global__ void __launch_bounds__(kMostReducingWarps* kWarp, 2 / kSweepDepth<T>)
    TridiagonalPanelKernel(const LINALGD_GRID_CONSTANT PanelArgs<T> args) {
  const PanelWork<T> work(args);
  T* const panel = kShared ? work.shared_panels() : OwnMatrix(args.left);
#pragma unroll 1
  for (int m = args.end - 1, made = 0; m >= args.first; --m, made += 2) {
    const Reflector<T> reflector = work.Reflect(m, args.q, m, panel, made, 1);
    if (threadIdx.x == 0) {
      OwnMatrix(args.band.d)[m] = Re(work.line[m]);
      OwnMatrix(args.band.e)[m - 1] = reflector.beta;
    }
    work.Multiply(m, panel, made, 1, m,
                  [&](int left) { work.template Sweep<true>(left, left + kSweptColumns, left); });

    T* const w = panel + ((made + 1) * work.rows);
    Real<T> overlap = 0;
    DealToThreads(m, [&](int i) {
      const T given = work.a[i + ((m - 1) * work.stride)];
      const PanelFactors<T> found = work.Gather(i, panel, made);
      const T p = work.spare_of_row(i) = reflector.tau * found.in_product;
      work.line[i] = given + found.in_next;
      if (i == m - 1) work.spare() = p;
      overlap += Re(reflector.tau * Conj(p) * work.v[i]);
    });
    const Real<T> correction = work.Total(overlap) / 2;
    const T last_w = work.spare() - T(correction);
    DealToThreads(PaddedForSweep(m), [&](int i) {
      const T entry = w[i] = i < m ? work.spare_of_row(i) - (work.v[i] * correction) : T(0);
      work.spare_of_row(i) = T(0);
      if (i < m) work.line[i] = MinusProduct(work.line[i] - entry, work.v[i], Conj(last_w));
    });
  }
  if (kShared) work.Publish(panel, args.first, args.left, 0);
  work.Publish(panel, args.first, args.right, 1);
}

// A step clears a column, which takes A to A - v y^H for y = tau A^H v, and then a row, which takes
// it to A - x u^H for x = tau A u. The left panel has v and x of each step, and the right one y and
// u. So a row is cleared as a column of the adjoint, with the panels exchanged.
template <class T, bool kShared>
__global__ void __launch_bounds__(kMostReducingWarps* kWarp, 2 / kSweepDepth<T>)
    BidiagonalPanelKernel(const LINALGD_GRID_CONSTANT PanelArgs<T> args) {
  const PanelWork<T> work(args);
  T* const left = kShared ? work.shared_panels() : OwnMatrix(args.left);
  T* const right = kShared ? left + (2 * args.shape.width * work.rows) : OwnMatrix(args.right);
#pragma unroll 1
  for (int made = 0; made < args.left.cols; ++made) {
    const bool is_row = made % 2 == 1;
    const int k = args.end - 1 - (made / 2);
    const int m = is_row ? k : k + 1;
    T* const own = is_row ? right : left;
    T* const other = is_row ? left : right;
    const Reflector<T> reflector = work.Reflect(m, is_row ? args.p : args.q, k, own, made, 0);
    if (threadIdx.x == 0 && m > 0)
      OwnMatrix(is_row ? args.band.e : args.band.d)[m - 1] = reflector.beta;
    const int height = PaddedForSweep(m);
    work.Multiply(m, own, made, 0, k, [&](int first) {
      if (!is_row) return work.template Sweep<true>(first, height, 0);
      // The other way round, to begin with what the cache still has.
      work.template Sweep<false>(height - kSweptColumns - first, height, height);
    });
    DealToThreads(PaddedForSweep(k), [&](int i) {
      T entry(0);
      if (i < k) {
        const T given = work.a[is_row ? i + ((k - 1) * work.stride) : k + (i * work.stride)];
        const PanelFactors<T> found = work.Gather(i, other, made);
        entry = reflector.tau * found.in_product;
        work.line[i] = (is_row ? given : Conj(given)) + found.in_next - entry;
      }
      other[i + (made * work.rows)] = entry;
    });
  }
  if (!kShared) return;
  work.Publish(left, args.first, args.left, 0);
  work.Publish(right, args.first, args.right, 0);
}

template <class T>
void LaunchPanel(Context& context, void (*kernel)(PanelArgs<T>), const PanelArgs<T>& args) {
  LaunchClusters(
      context, kernel,
      {args.left.count, args.shape.warps * kWarp, Narrow(args.shape.template SharedBytes<T>())},
      Narrow(args.shares.cols), args);
}

// Subtracts left right^H from the first rows of some columns of the matrix.
template <class T>
void SubtractPanels(Context& context, const PanelArgs<T>& args, int64_t height, int64_t first,
                    int64_t width) {
  Primitives<T>(context).Gemm(Transpose::kNo, Transpose::kConjugate, T(-1),
                              args.left.Rows(0, height), args.right.Rows(first, width), T(1),
                              args.q.v.Block(0, first, height, width));
}

}  // namespace

template <class T>
bool Reduction<T>::Fits(const Context& context, int64_t n) {
  return PanelShape::For<T>(context, 1, Narrow(n), 1).warps > 0;
}

template <class T>
void Reduction<T>::Tridiagonalize(Context& context, UpperReflectors<T> q, Diagonals<Real<T>> band) {
  // The upper triangle is updated in strips of this many columns.
  constexpr int64_t kStrip = 128;
  InPanels<T>(context, {.q = q, .band = band}, 1, InRegisters<T>::kLargestOrder,
              [&](const PanelArgs<T>& args) {
                LaunchPanel(context,
                            args.shape.shared_panels > 0 ? TridiagonalPanelKernel<T, true>
                                                         : TridiagonalPanelKernel<T, false>,
                            args);
                InChunks(args.first, kStrip, [&](int64_t first, int64_t width) {
                  SubtractPanels(context, args, first + width, first, width);
                });
              });
}

template <class T>
void Reduction<T>::Bidiagonalize(Context& context, UpperReflectors<T> q, UpperReflectors<T> p,
                                 Diagonals<Real<T>> band) {
  InPanels<T>(context, {.q = q, .p = p, .band = band}, 2, InRegisters<T>::kLargestOrder,
              [&](const PanelArgs<T>& args) {
                LaunchPanel(context,
                            args.shape.shared_panels > 0 ? BidiagonalPanelKernel<T, true>
                                                         : BidiagonalPanelKernel<T, false>,
                            args);
                SubtractPanels(context, args, args.first, 0, args.first);
              });
}

LINALGD_INSTANTIATE(Reduction);

}  // namespace linalgd::cuda
