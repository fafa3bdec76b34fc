// Where a block keeps the factors of a QR in shared memory.
//
// The strips that yield reflectors are panels. Those of a panel multiply to I - V T V^T, with a
// triangle T. The columns of V are not scaled to begin with 1, but with their `gap`, and so the
// diagonal of T has their `weight` in place of LAPACK's tau.
#pragma once

#include <cstddef>

#include "backend/cuda/kernels/block/patches/patch.cuh"

namespace linalgd::cuda {

// The patches of the tallest strip that registers hold.
inline constexpr int kMostPatches = 16;
inline constexpr int kMostPatchRows = kMostPatches * kPatchSide;

// Those of the warps that share a multiprocessor at orders 64 and 128.
template <class R, int kHeight>
inline constexpr int kPatchRegisters = kHeight > kMostPatches / 2 ? Pick<R>(80, 168)
                                                                  : Pick<R>(64, 96);

// Counted in patches.
struct PatchLayout {
  int height;
  int panels;
  int strips;
  bool slabs;  // Whether further slabs of rows follow, whose V is as high in every panel.

  LINALGD_HD int BeforeV(unsigned panel) const {
    return static_cast<int>((panel * height) - (slabs ? 0 : panel * (panel - 1) / 2));
  }
  LINALGD_HD int BeforeR(int strip) const {
    const unsigned short_ones = strip < panels ? strip : panels;
    return static_cast<int>(BeforeV(panels) + (short_ones * (short_ones + 1) / 2) +
                            ((strip - short_ones) * panels));
  }
  template <class R>
  LINALGD_HD int Bytes() const {
    return (BeforeR(strips) * sizeof(SharedPatch<R>)) + (panels * kPatchSide * sizeof(R));
  }
};

template <class R>
class PatchFactors {
 public:
  __device__ PatchFactors(std::byte* memory, PatchLayout layout)
      : layout_(layout),
        patches_(reinterpret_cast<SharedPatch<R>*>(memory)),
        weights_(reinterpret_cast<R*>(patches_ + layout.BeforeR(layout.strips))) {}

  __device__ const PatchLayout& layout() const { return layout_; }
  // From the bottom up, as a strip has them.
  __device__ SharedPatch<R>* OfV(int panel) const { return patches_ + layout_.BeforeV(panel); }
  // From the top down. The patch on the diagonal has T^T in place of its zeros.
  __device__ SharedPatch<R>* OfR(int strip) const { return patches_ + layout_.BeforeR(strip); }
  __device__ R* Weights(int panel) const { return weights_ + (panel * kPatchSide); }

  template <bool kTransposed>
  __device__ Patch<R> Triangle(int panel) const {
    SharedPatch<R>& corner = OfR(panel)[panel];
    const Patch<R> both = kTransposed ? corner.own() : corner.Transposed();
    const R weight = Weights(panel)[PatchCol()];
    return Patch<R>::Of([&](int e) {
      const int depth = PatchRow(e) - PatchCol();
      return depth == 0 ? weight : ((depth > 0) == kTransposed ? both.at[e] : 0);
    });
  }

 private:
  PatchLayout layout_;
  SharedPatch<R>* patches_;
  R* weights_;
};

// Deals out strips whose work grows with their number, so that the warps have about as much.
template <class Visit>
__device__ void DealStrips(int strips, Visit visit) {
  const int warps = WarpsOfBlock();
  int place = WarpOfThread();
#pragma unroll 1
  for (int last = strips - 1; place <= last; last -= warps, place = warps - 1 - place)
    visit(last - place);
}

}  // namespace linalgd::cuda
