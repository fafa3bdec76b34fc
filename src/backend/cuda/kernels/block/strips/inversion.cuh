// The second half of an inverse, as work for a Relay.
#pragma once

#include "backend/cuda/kernels/block/strips/sheet.cuh"

namespace linalgd::cuda {

// Solves X L = Y in place, from the last strip to the first. After the Elimination's Y U = I, these
// are the steps of LAPACK's getri, which keep the residual of X A small.
template <class T, int kSlots>
class Inversion {
 public:
  __device__ Inversion(const Sheet<T, kSlots>& sheet, int strips)
      : sheet_(sheet), held_(sheet), last_(strips - 1) {}

  __device__ void Take(int strip) {
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      held_.rows[r].Clear();
      if (sheet_.record->places[held_.RowOf(r)] < FirstOf(strip) + kWidth)
        held_.rows[r].Read(held_.homes[r] + FirstOf(strip));
    }
  }

  __device__ void Apply(int earlier, int strip) {
    T* tops[kWidth];
#pragma unroll
    for (int k = 0; k < kWidth; ++k) tops[k] = sheet_.RowAt(FirstOf(earlier) + k) + FirstOf(strip);
    held_.template Subtract<kWidth>(FirstOf(earlier), tops);
  }

  __device__ void Finish(int strip) {
    const int first = FirstOf(strip);
    Corner<T> l = sheet_.record->corners[last_ - strip];
#pragma unroll
    for (int k = kWidth - 1; k > 0; --k) {
#pragma unroll
      for (StripRow<T>& row : held_.rows) {
#pragma unroll
        for (int j = 0; j < k; ++j) row[j] = MinusProduct(row[j], row[k], l(k, j));
      }
    }
    __syncwarp();
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      if (held_.RowOf(r) < sheet_.rows) held_.rows[r].Write(held_.homes[r] + first);
    }
  }

 private:
  static constexpr int kWidth = kStripWidth<T>;

  __device__ int FirstOf(int strip) const { return (last_ - strip) * kWidth; }

  Sheet<T, kSlots> sheet_;
  HeldStrip<T, kSlots> held_;
  int last_;
};

}  // namespace linalgd::cuda
