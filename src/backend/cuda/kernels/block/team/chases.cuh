// Implicit QR steps on rows lo..hi of a band with the diagonal d and the off-diagonal e. Each is
// one chain of dependent operations, run by one thread, so entries are fetched a step ahead: d and
// e must have one to spare. They converge at row hi.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/rotations.cuh"

namespace linalgd::cuda {

template <class R>
struct Chase {
  Vec<R> d;
  Vec<R> e;
  int lo;
  int hi;
  Vec<Rotation<R>> right;
  Vec<Rotation<R>> left;

  // With Wilkinson's shift. One rotation serves both sides.
  __device__ void Tridiagonal() const {
    const R half_gap = (d[hi - 1] - d[hi]) / 2;
    const R coupling = e[hi - 1] * e[hi - 1];
    const R root = std::sqrt((half_gap * half_gap) + coupling);
    R here = d[lo];
    R g = here - d[hi] + (coupling / (half_gap + std::copysign(root, half_gap)));
    R below = d[lo + 1];
    R off = e[lo];
    R moved = 0;
    Rotation<R> by{1, 1};
#pragma unroll 2
    for (int k = lo; k < hi; ++k) {
      const R next_below = d[k + 2];
      const R next_off = e[k + 1];
      const R b = by.c * off;
      const R top = here - moved;
      R length;
      by = MakeRotation(g, by.s * off, length);
      const R r = ((below - top) * by.s) + (2 * b * by.c);
      moved = by.s * r;
      g = (by.c * r) - b;
      if (k > lo) e[k - 1] = length;
      d[k] = top + moved;
      right[k] = by;
      here = below;
      below = next_below;
      off = next_off;
    }
    d[hi] = here - moved;
    e[hi - 1] = g;
  }

  // Shifted by the smaller singular value of the last 2 x 2 block.
  __device__ void Bidiagonal() const {
    const R p = std::abs(d[hi - 1]);
    const R q = std::abs(d[hi]);
    const R coupling = e[hi - 1] * e[hi - 1];
    const R shift =
        2 * p * q /
        (std::sqrt(((p + q) * (p + q)) + coupling) + std::sqrt(((p - q) * (p - q)) + coupling));
    R here = d[lo];
    R off = e[lo];
    // The first column of B^T B - shift^2, scaled so that it does not underflow.
    const R scale = 1 / (std::abs(here) + shift);
    R f = std::abs(here) - shift;
    R g = here * scale * off;
#pragma unroll 2
    for (int k = lo; k < hi; ++k) {
      const R below = d[k + 1];
      const R next_off = e[k + 1];
      R between;
      R diagonal;
      const Rotation<R> v = MakeRotation(f, g, between);
      const Rotation<R> u = MakeRotation((v.c * here) + (v.s * off), v.s * below, diagonal);
      off = (v.c * off) - (v.s * here);
      f = (u.c * off) + (u.s * (v.c * below));
      here = (u.c * (v.c * below)) - (u.s * off);
      g = u.s * next_off;
      off = u.c * next_off;
      if (k > lo) e[k - 1] = between;
      d[k] = diagonal;
      right[k] = v;
      left[k] = u;
    }
    d[hi] = here;
    e[hi - 1] = f;
  }

  // Demmel and Kahan's step without a shift, which moves a zero of the diagonal to its end and
  // splits it off. Entries up to `floor` count as zero.
  __device__ void SingularBidiagonal(R floor) const {
    const auto diagonal = [&](int k) { return std::abs(d[k]) <= floor ? 0 : d[k]; };
    Rotation<R> v{1, 0};
    Rotation<R> u{1, 0};
#pragma unroll 1
    for (int k = lo; k < hi; ++k) {
      R length;
      v = MakeRotationWithCare(diagonal(k) * v.c, e[k], length);
      if (k > lo) e[k - 1] = u.s * length;
      u = MakeRotationWithCare(u.c * length, diagonal(k + 1) * v.s, d[k]);
      right[k] = v;
      left[k] = u;
    }
    const R last = diagonal(hi) * v.c;
    d[hi] = last * u.c;
    e[hi - 1] = last * u.s;
  }
};

}  // namespace linalgd::cuda
