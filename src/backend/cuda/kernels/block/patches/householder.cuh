// Householder QR on the tensor cores, as most of the work for a Relay. A panel reaches another
// strip by three products.
//
// The first slab of rows gives LAPACK's reflectors. Each further one is stacked under R, so the top
// patch of its V is a diagonal of gaps.
#pragma once

#include "backend/cuda/kernels/block/patches/factors.cuh"
#include "backend/cuda/kernels/block/patches/panel.cuh"
#include "backend/cuda/kernels/common/largest.cuh"

namespace linalgd::cuda {

// What a Relay needs but Take(), which must call Load().
template <class R, int kHeight>
struct PatchQr {
  using Part = Patch<R>;

  PatchFactors<R> factors;
  int steps;
  int height;         // Of this slab.
  R* gaps = nullptr;  // Room for them, in all slabs but the first.
  PatchStrip<R, kHeight> strip;

  // Returns the largest entry of this lane's column.
  __device__ Largest<R> Load(const Mat<R>& a) {
    strip.Load(a);
    Largest<R> largest;
#pragma unroll
    for (const Part& patch : strip.at) {
      largest.See(patch.at[0]);
      largest.See(patch.at[1]);
    }
    return {LargestOfLanes<kPatchPairs>(largest.key)};
  }

  // With the lowest `count` patches of the strip as C, adds V Z to them, and returns Z, which is
  // -y^T (V^T C + `extra`).
  __device__ Part Reflect(int panel, int count, const Part& y, const Part& extra = {}) {
    SharedPatch<R>* v = factors.OfV(panel);
    Part z{};
    WithEven<kHeight>(count, [&](auto used) {
      const auto exists = [&](int j) { return j + 1 < used || j < count; };
      Part sums[2] = {extra, {}};
#pragma unroll
      for (int j = 0; j < used; ++j) sums[j % 2].Add(exists(j) ? v[j].own() : Part{}, strip.at[j]);
      z.Add(y, Part::Of([&](int e) { return -sums[0].at[e] - sums[1].at[e]; }));
#pragma unroll
      for (int j = 0; j < used; ++j) strip.at[j].Add(exists(j) ? v[j].Transposed() : Part{}, z);
    });
    return z;
  }

  __device__ void Apply(int panel, int number) {
    if (panel >= factors.layout().panels) return;
    const bool stacked = gaps != nullptr;
    const auto gap = [&](int e) { return gaps[(panel * kPatchSide) + PatchRow(e)]; };
    Part& top = factors.OfR(number)[panel].own();
    const Part z =
        Reflect(panel, stacked ? height : height - panel, factors.template Triangle<false>(panel),
                stacked ? Part::Of([&](int e) { return gap(e) * top.at[e]; }) : Part{});
    if (stacked) top = Part::Of([&](int e) { return MultiplyAdd(gap(e), z.at[e], top.at[e]); });
  }

  __device__ void Finish(int number) {
    const bool stacked = gaps != nullptr;
    const int panels = factors.layout().panels;
    SharedPatch<R>* r = factors.OfR(number);
    const unsigned in_r = stacked ? 0 : min(number + 1, panels);
    const int bottom = Fresh(height) - 1;
#pragma unroll
    for (int j = 0; j < kHeight; ++j) {
      if (static_cast<unsigned>(bottom - j) < in_r) (r + bottom - j)->own() = strip.at[j];
    }
    if (number >= panels) return;

    SharedPatch<R>* v = factors.OfV(number);
    const int count = stacked ? height : bottom - number;
    const Part corner = r[number].own();
    const auto panel = PatchPanel<R, kHeight>(strip, stacked ? corner.Upper() : corner, v, count)
                           .Factor(min(steps - (number * kPatchSide), +kPatchSide));
    r[number].own() = panel.r_and_t;
    if (!stacked) v[count].own() = panel.top_of_v;
    if (PatchPair() != 0) return;
    factors.Weights(number)[PatchCol()] = panel.weight;
    if (stacked) gaps[(number * kPatchSide) + PatchCol()] = panel.gap;
  }
};

}  // namespace linalgd::cuda
