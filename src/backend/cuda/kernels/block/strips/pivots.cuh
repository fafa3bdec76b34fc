// The choice of a pivot within a warp, and division by it. Each step of an elimination waits for
// both, so each has a short way for the usual case and leaves the rest to one rare branch.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// Rows never move. A row's tag is its place in the factors, with kCandidate until it is a pivot.
inline constexpr unsigned kPlaceBits = 0xff;
inline constexpr unsigned kCandidate = 0x80000000;

// A pivot between these has a normal reciprocal, and kLift brings any other there.
template <class R>
inline constexpr R kLift = 1 / (kEpsilon<R> * kEpsilon<R>);
template <class R>
inline constexpr R kLeastUsualPivot = std::numeric_limits<R>::min() * kLift<R>;
template <class R>
inline constexpr R kMostUsualPivot = 1 / kLeastUsualPivot<R>;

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

// The power of two that makes a pivot of this size a usual one.
template <class R>
__device__ R LiftFor(R size) {
  return size < kLeastUsualPivot<R> ? kLift<R> : (size > kMostUsualPivot<R> ? 1 / kLift<R> : 1);
}

// Of a usual pivot, by one step of third order from an estimate. It has none of a division's
// branches.
template <class R>
__device__ R Reciprocal(R x) {
  const R root = EstimateInverseRoot(std::abs(x));
  const R guess = std::copysign(root, x) * root;
  const R error = std::fma(-x, guess, R(1));
  return std::fma(guess, std::fma(error, error, error), guess);
}

// Smith's method, which squares neither part.
template <class R>
__device__ Complex<R> Reciprocal(Complex<R> x) {
  const bool turned = std::abs(x.re) < std::abs(x.im);
  const R large = turned ? x.im : x.re;
  const R small = turned ? x.re : x.im;
  const R ratio = small * Reciprocal(large);
  const R scale = Reciprocal(large + (small * ratio));
  return turned ? Complex<R>(ratio * scale, -scale) : Complex<R>(scale, -ratio * scale);
}

// One correction of the product gives the rounded quotient, so that equal rows cancel exactly. Its
// remainder needs a fused product, on a host too.
template <class R>
__device__ R Quotient(R x, R divisor, R reciprocal) {
  const R guess = x * reciprocal;
  return std::fma(std::fma(-guess, divisor, x), reciprocal, guess);
}

template <class R>
__device__ Complex<R> Quotient(Complex<R> x, Complex<R> divisor, Complex<R> reciprocal) {
  const Complex<R> guess = x * reciprocal;
  const Complex<R> rest(std::fma(guess.im, divisor.im, std::fma(-guess.re, divisor.re, x.re)),
                        std::fma(-guess.re, divisor.im, std::fma(-guess.im, divisor.re, x.im)));
  return MinusProduct(guess, -rest, reciprocal);
}

}  // namespace linalgd::cuda
