// What steers the QR iteration on a Hessenberg matrix H: where H splits, and the shifts with which
// a bulge begins.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/two_by_two.cuh"

namespace linalgd::cuda {

template <class R>
inline constexpr R kLeastSubdiagonal = std::numeric_limits<R>::min() / kEpsilon<R>;

// The size up to which any entry below the diagonal is negligible. After many sweeps that have
// found no value, entries are judged beside the whole matrix.
template <class R>
__device__ R SplittingFloor(int idle_sweeps, R largest) {
  constexpr int kSweepsBeforeStall = 25;
  return idle_sweeps < kSweepsBeforeStall ? kLeastSubdiagonal<R> : kEpsilon<R> * largest;
}

// Whether entry (k, k - 1) is negligible, by the test of Ahues and Tisseur.
template <class T>
__device__ bool SplitsAt(const Mat<T>& h, int k, Real<T> floor) {
  using R = Real<T>;
  const R below = Abs1(h(k, k - 1));
  if (!(below > floor)) return true;
  const T here = h(k, k);
  const T before = h(k - 1, k - 1);
  if (below > kEpsilon<R> * (Abs1(here) + Abs1(before))) return false;
  return below * Abs1(h(k - 1, k)) <=
         (kEpsilon<R> * Abs1(here) * Abs1(before - here)) + (floor * floor);
}

// For a real matrix, both are real or they are conjugates.
template <class T>
struct Shifts {
  using R = Real<T>;
  using C = Complex<R>;

  C first;
  C second;

  // LAPACK's way out of a cycle, from an entry of the diagonal and what lies beside row k.
  __device__ static Shifts Odd(const Mat<T>& h, int k, T diagonal) {
    const R size = Abs1(h(k, k - 1)) + Abs1(h(k - 1, k - 2));
    const C middle = C(diagonal) + C(R(0.75) * size);
    return {middle + C(0, R(0.6614) * size), middle - C(0, R(0.6614) * size)};
  }

  // The first column of (H - first) (H - second), up to a factor.
  __device__ void StartBulge(const Mat<T>& h, T (&x)[3]) const {
    const C corner(h(0, 0));
    const R inverse = QuickReciprocal(
        std::fmax(Abs1(corner - second) + Abs1(h(1, 0)), std::numeric_limits<R>::min()));
    const T below = h(1, 0) * inverse;
    x[0] = (below * h(0, 1)) + Convert<T>((corner - first) * ((corner - second) * inverse));
    x[1] = below * Convert<T>((corner - first) + (C(h(1, 1)) - second));
    x[2] = below * h(2, 1);
  }
};

}  // namespace linalgd::cuda
