// QR of a matrix whose strips fit a warp's registers, with its Q.
#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/patches/householder.cuh"
#include "backend/cuda/kernels/block/strips/launch.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/common/power_of_two.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "core/info.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

// After the factors, shared memory has whether the matrix is not finite, and then for each column
// the exponent of the power of two by which it was multiplied.
template <class T, int kHeight>
class WholeQr : public PatchQr<T, kHeight> {
 public:
  __device__ WholeQr(const QrArgs<T>& args, PatchLayout layout, std::byte* memory)
      : PatchQr<T, kHeight>{PatchFactors<T>(memory, layout),
                            static_cast<int>(min(args.a.rows, args.a.cols)), layout.height},
        args_(args),
        not_finite_(reinterpret_cast<int*>(memory + layout.Bytes<T>())),
        exponents_(not_finite_ + 1) {}

  __device__ void Run() {
    const int64_t b = blockIdx.x;
    const PatchLayout& layout = this->factors.layout();
    if (threadIdx.x == 0) *not_finite_ = 0;
    __syncthreads();
    Relay(layout.strips, layout.strips, *this);
    const bool failed = args_.info && *not_finite_ != 0;
    if (args_.info && threadIdx.x == 0) args_.info(b) = failed ? kInfoNotFinite : 0;
    const Mat<T> out = ViewOf(args_.h ? args_.h : args_.r, b);
    if (failed) {
      StoreBlanks(out);
      if (args_.h || args_.q) StoreBlanks(ViewOf(args_.h ? args_.tau : args_.q, b));
      return;
    }
    DealStrips(layout.strips,
               [&](int number) { StoreFactors(number, out, args_.h ? &args_.tau(b) : nullptr); });
    if (!args_.q) return;
    const Mat<T> q = ViewOf(args_.q, b);
    DealStrips(PatchesFor(q.cols), [&](int number) { StoreQ(number, q); });
  }

  // Brings each column near 1.
  __device__ void Take(int number) {
    const int first = number * kPatchSide;
    const Largest<T> largest = this->Load(ViewOf(args_.a, blockIdx.x).From(0, first));
    if (!std::isfinite(largest.value())) *not_finite_ = 1;
    const int exponent = NormalizingExponent(largest.value());
    if (PatchPair() == 0) exponents_[first + PatchCol()] = exponent;
    if (exponent != 0) [[unlikely]] {
      // The whole power may be out of range.
      this->strip.Scale(PowerOfTwo<T>(exponent / 2));
      this->strip.Scale(PowerOfTwo<T>(exponent - (exponent / 2)));
    }
  }

 private:
  // A strip of R. With `tau`, LAPACK's reflectors take the place of its zeros.
  __device__ void StoreFactors(int number, const Mat<T>& out, T* tau) const {
    const int j = (number * kPatchSide) + PatchCol();
    const int exponent = -exponents_[j];
    const T half = PowerOfTwo<T>(exponent / 2);
    const T rest = PowerOfTwo<T>(exponent - (exponent / 2));
    const int in_r = min(number + 1, this->factors.layout().panels);
    const int bottom = this->height - 1;
    SharedPatch<T>* r = this->factors.OfR(number);
    SharedPatch<T>* v = this->factors.OfV(number);
    T scale = 0;
    if (tau != nullptr && j < this->steps) {
      const T gap = v[bottom - number](PatchCol(), PatchCol());
      if (PatchPair() == 0) tau[j] = this->factors.Weights(number)[PatchCol()] * gap * gap;
      scale = gap == 0 ? 0 : QuickReciprocal(gap);
    }
    const int rows = j < out.cols ? out.rows : 0;
    const int64_t step = out.row_step;
    T* pair = out.Col(j).data + (PatchRow(0) * step);
#pragma unroll 2
    for (int p = 0; p < PatchesFor(out.rows); ++p, pair += kPatchSide * step) {
      const Patch<T> above = p < in_r ? r[p].own() : Patch<T>{};
      const Patch<T> below = scale != 0 && p >= number ? v[bottom - p].own() : Patch<T>{};
      pair = Settled(pair);
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const int i = (p * kPatchSide) + PatchRow(e);
        const T entry = (i <= j ? above.at[e] * half : below.at[e]) * (i <= j ? rest : scale);
        if (i < rows) pair[e * step] = entry;
      }
    }
  }

  // The later panels leave these columns of the identity alone.
  __device__ void StoreQ(int number, const Mat<T>& q) {
#pragma unroll
    for (int j = 0; j < kHeight; ++j)
      this->strip.at[j] = j == this->height - 1 - number ? Patch<T>::Identity() : Patch<T>{};
#pragma unroll 1
    for (int panel = min(number, this->factors.layout().panels - 1); panel >= 0; --panel) {
      this->Reflect(panel, this->height - panel, this->factors.template Triangle<true>(panel));
    }
    this->strip.Store(q.From(0, number * kPatchSide));
  }

  const QrArgs<T>& args_;
  int* not_finite_;
  int* exponents_;
};

template <class T, int kHeight>
__global__ void __maxnreg__((kPatchRegisters<T, kHeight>))
    PatchQrKernel(LINALGD_GRID_CONSTANT const QrArgs<T> args, const PatchLayout layout) {
  if constexpr (kHasTensorCores<double>) WholeQr<T, kHeight>(args, layout, HeldShared()).Run();
}

template <class T, int kHeight>
bool LaunchPatchQr(Context& context, const QrArgs<T>& args, PatchLayout layout) {
  const int64_t bytes = layout.Bytes<T>() + ((1 + (layout.strips * kPatchSide)) * sizeof(int));
  return LaunchStrips<kPatchRegisters<T, kHeight>>(context, PatchQrKernel<T, kHeight>, args.a.count,
                                                   layout.strips, bytes, args, layout);
}

}  // namespace

template <class T>
bool TryPatchQr(Context& context, const QrArgs<T>& args) {
  // With fewer reflectors, some lanes of a warp serve a matrix better.
  constexpr int64_t kFewestSteps = 21;
  // More would not fit shared memory at any height.
  constexpr int64_t kMostColumns = 2048;
  if constexpr (kIsComplex<T>) {
    return false;
  } else {
    const Stack<T>& a = args.a;
    const int64_t steps = std::min(a.rows, a.cols);
    if (!UsesTensorCores(context) || steps < kFewestSteps || a.rows > kMostPatchRows ||
        a.cols > kMostColumns || !HasShortSteps(a)) {
      return false;
    }
    const PatchLayout layout{PatchesFor(Narrow(a.rows)), PatchesFor(Narrow(steps)),
                             PatchesFor(Narrow(a.cols)), false};
    return layout.height <= kMostPatches / 2
               ? LaunchPatchQr<T, kMostPatches / 2>(context, args, layout)
               : LaunchPatchQr<T, kMostPatches>(context, args, layout);
  }
}

LINALGD_INSTANTIATE_KERNEL(TryPatchQr, QrArgs);

}  // namespace linalgd::cuda
