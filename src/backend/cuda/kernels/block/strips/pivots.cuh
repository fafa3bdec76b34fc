// The choice of a pivot within a warp. Each step of an elimination waits for it, so it has a short
// way for the usual case and leaves the rest to one rare branch.
#pragma once

#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// Rows never move. A row's tag is its place in the factors, with kCandidate until it is a pivot.
inline constexpr unsigned kPlaceBits = 0xff;
inline constexpr unsigned kCandidate = 0x80000000;

struct Choice {
  unsigned tag;
  bool is_usual;  // If not, the pivot may be zero, tiny or huge.
};

// LAPACK's choice: the largest, and then the first in place.
template <class R, int kSlots>
__device__ unsigned ChooseExactly(const R (&sizes)[kSlots], const unsigned (&tags)[kSlots]) {
  unsigned behind[kSlots];
#pragma unroll
  for (int r = 0; r < kSlots; ++r) behind[r] = ~tags[r] & kCandidate;
  const auto keep_largest = [&](auto key_of) {
    unsigned best = 0;
#pragma unroll
    for (int r = 0; r < kSlots; ++r) best = max(best, behind[r] == 0 ? key_of(r) : 0);
    best = LargestOfLanes<kWarp>(best);
#pragma unroll
    for (int r = 0; r < kSlots; ++r) behind[r] |= best - key_of(r);
    return best;
  };
  keep_largest([&](int r) { return Key(sizes[r]); });
  if (sizeof(R) > sizeof(unsigned)) keep_largest([&](int r) { return RestOfKey(sizes[r]); });
  return ~keep_largest([&](int r) { return ~tags[r]; });
}

// The leading bits of a size share a word with the tag. Two searches side by side find the first
// and the last row that have the largest such bits, and nearly always that is one row.
template <class R, int kSlots>
__device__ Choice ChoosePivot(const R (&sizes)[kSlots], const unsigned (&tags)[kSlots],
                              bool no_pivot) {
  constexpr unsigned kSizeBits = ~(kCandidate | kPlaceBits);
  const unsigned counted = no_pivot ? 0 : kSizeBits;
  unsigned first = 0;
  unsigned last = 0;
#pragma unroll
  for (int r = 0; r < kSlots; ++r) {
    const unsigned key = (Key(sizes[r]) & counted) | tags[r];
    first = max(first, key ^ kPlaceBits);
    last = max(last, key);
  }
  first = LargestOfLanes<kWarp>(first) ^ kPlaceBits;
  last = LargestOfLanes<kWarp>(last);
  const unsigned least = Key(kLeastUsualPivot<R>);
  const unsigned excess = first == last ? first - (kCandidate | least) : ~0U;
  Choice choice{first & ~kSizeBits, excess < Key(kMostUsualPivot<R>) - least};
  if (!choice.is_usual) [[unlikely]] {
    if (!no_pivot) choice.tag = ChooseExactly(sizes, tags);
  }
  return choice;
}

}  // namespace linalgd::cuda
