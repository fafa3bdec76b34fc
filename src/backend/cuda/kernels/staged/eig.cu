// Runs the stages of eig_stages.h, and finds the vectors from the Schur form that they leave.
#include "backend/cuda/kernels/block/team/eigenvectors.cuh"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/staged.h"
#include "backend/cuda/kernels/staged/eig_stages.h"
#include "backend/routines/primitives.h"

namespace linalgd::cuda {
namespace {

// Unlike those of `eigh` and the SVD, the error that `eig` may have does not grow with the order.
constexpr int64_t kTermsInRun = 32;

// A warp finds an eigenvector of the Schur form, as a column of the reversed `x`, which has zeros.
template <class T>
__global__ void __launch_bounds__(kBlock)
    SchurVectorsKernel(const LINALGD_GRID_CONSTANT EigWork<T> work, const Stack<T> x) {
  const int64_t warp = ThreadNumber() / kWarp;
  const int64_t b = warp / x.cols;
  if (b >= x.count) return;
  const int last = static_cast<int>(x.cols - 1 - (warp % x.cols));
  const Schur<T> schur = work.SchurOf(b);
  if (schur.opens(last)) return;
  schur.template Substitute<OneWarp>(last, ViewOf(x, b).Reversed().Transposed());
}

// A block stores the vectors that it finds in Z.
template <class T>
__global__ void __launch_bounds__(kBlock)
    StoreVectorsKernel(const LINALGD_GRID_CONSTANT EigWork<T> work) {
  const Team<true> team{static_cast<int>(threadIdx.x), kBlock, 1, blockIdx.x, true};
  const Schur<T> schur = work.SchurOf(team.b);
  const Balance balance = work.BalanceOf(team.b);
  Eigenvectors<T>{schur, balance}.Store(team, work.args.vectors, work.loaded(team.b).info != 0);
}

template <class T>
EigWork<T> NewEigWork(Device& device, const EigArgs<T>& args) {
  using routines::NewStack;
  const int64_t count = args.info.count;
  const int64_t n = args.a.rows;
  return {.args = args,
          .q = NewReflectors<T>(device, count, n),
          .h = NewStack<T>(device, count, n, n).Transposed(),
          .z = args.vectors ? routines::NewIdentity<T>(device, count, n, n) : Stack<T>(),
          .loaded = NewStack<Loaded<Real<T>>>(device, count, 1),
          .centers = NewStack<T>(device, count, 1),
          .origin = NewStack<int32_t>(device, count, n),
          .exponents = NewStack<int32_t>(device, count, n),
          .closes = NewStack<int32_t>(device, count, n),
          .values = NewStack<Complex<Real<T>>>(device, count, n),
          .diagonal = NewStack<T>(device, count, n),
          .below = NewStack<T>(device, count, n)};
}

}  // namespace

template <class T>
bool TryStagedEig(Context& context, const EigArgs<T>& args) {
  const int64_t n = args.a.rows;
  if (!HessenbergReduction<T>::Fits(context, n) || !MultishiftIteration<T>::Fits(context))
    return false;
  Device device(context);
  EigWork<T> work = NewEigWork(device, args);
  HessenbergReduction<T>::Run(context, work);
  if (work.z) BackTransformation<T>::Run(context, work.q, work.z, kTermsInRun);
  MultishiftIteration<T>::Run(context, work);
  if (!work.z) return true;

  // The Schur form's vectors take the reflectors' room, and their product with Z the form's own.
  const Stack<T> x = work.q.v.Block(0, 0, n, n);
  routines::Clear(device, x);
  Launch(context, SchurVectorsKernel<T>, {CeilDiv(x.count * n * kWarp, kBlock), kBlock}, work, x);
  const Stack<T> vectors = work.h.Transposed();
  Primitives<T>(context).Gemm(Transpose::kNo, Transpose::kNo, T(1), work.z, x, T(0), vectors);
  work.z = vectors;
  Launch(context, StoreVectorsKernel<T>, {x.count, kBlock}, work);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryStagedEig, EigArgs);

}  // namespace linalgd::cuda
