// Balancing, as in LAPACK's gebal: a permutation that isolates the eigenvalues which can be read
// off, and powers of two that bring each other row near its column in size.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/moves.cuh"
#include "core/info.h"

namespace linalgd::cuda {

// No entry may pass this power of two beforehand, and no factor does.
template <class R>
inline constexpr int kBalanceRange = (std::numeric_limits<R>::max_exponent / 3) - 2;

// What became of a matrix as it was loaded and balanced.
template <class R>
struct Loaded {
  int info;
  int exponent;  // It was multiplied by this power of two.
  R largest;
};

// Row i of the balanced matrix is row `origin[i]` of the given one, divided by 2^exponents[i].
struct Balance {
  Vec<int> origin;
  Vec<int> exponents;
  int lo = 0;
  int hi = 0;

  // Sets `a` to the given matrix, scaled and balanced, or to zeros if that is not finite. It syncs.
  template <class Team, class T>
  __device__ Loaded<Real<T>> Load(Team& team, const Mat<T>& given, const Mat<T>& a) {
    using R = Real<T>;
    R largest = cuda::Load(team, given, a);
    const int info = std::isfinite(largest) ? 0 : kInfoNotFinite;
    // Entries that balancing will raise must not be lost first, so this lowers as little as it can.
    const int size = ExponentOf(largest);
    const int exponent = size < 0 ? NormalizingExponent(largest) : min(kBalanceRange<R> - size, 0);
    Rescale(team, a, exponent, info != 0);
    Apply(team, a);
    largest = LargestOf(team, a);
    // Nor is it lowered now, since small eigenvalues can be right beside a huge one.
    const int further = max(NormalizingExponent(largest), 0);
    Rescale(team, a, further, false);
    return {info, exponent + further, Unscaled(largest, -further)};
  }

 private:
  template <class Team, class T>
  __device__ void Apply(Team& team, const Mat<T>& a) {
    team.Each(0, a.rows, [&](int i) {
      origin[i] = i;
      exponents[i] = 0;
    });
    lo = 0;
    hi = a.rows - 1;
    while (Isolate(team, a)) {
    }
    // Each change lowers the norm, so this ends long before its bound.
    constexpr int kMostPasses = 100;
    for (int pass = 0; pass < kMostPasses && team.AnyInStep(Scale(team, a)); ++pass) {
    }
  }

  template <class T>
  __device__ bool IsAlone(Vec<T> line, int own) const {
#pragma unroll 1
    for (int k = lo; k <= hi; ++k) {
      if (k != own && line[k] != T(0)) return false;
    }
    return true;
  }

  // Moves a row that is alone to the bottom, or else such a column to the left. Returns whether any
  // team that is in step did.
  template <class Team, class T>
  __device__ bool Isolate(Team& team, const Mat<T>& a) {
    const int n = a.rows;
    int best = 0;
    team.Each(lo, lo < hi ? hi + 1 : lo, [&](int i) {
      if (IsAlone(a.Row(i), i)) {
        best = n + 1 + i;
      } else if (IsAlone(a.Col(i), i)) {
        best = max(best, n - i);
      }
    });
    best = team.Join(best, Larger());
    if (!team.AnyInStep(best > 0)) return false;
    const int from = best > n ? best - n - 1 : n - best;
    const int to = best == 0 ? from : (best > n ? hi-- : lo++);
    const int length = from == to ? 0 : n;
    if (length > 0 && team.leads()) Swap(origin[from], origin[to]);
    team.Each(0, length, [&](int k) { Swap(a(k, from), a(k, to)); });
    team.Sync();
    team.Each(0, length, [&](int k) { Swap(a(from, k), a(to, k)); });
    team.Sync();
    return true;
  }

  // The norms include the diagonal, as since LAPACK 3.5: without it, balancing can spoil the
  // eigenvectors. Returns whether anything changed.
  template <class Team, class T>
  __device__ bool Scale(Team& team, const Mat<T>& a) const {
    using R = Real<T>;
    bool changed = false;
#pragma unroll 1
    for (int i = 0; i < a.rows; ++i) {
      Complex<R> norms(0);  // Of the column, and of the row.
      team.Each(lo, i < lo || i > hi ? lo : hi + 1,
                [&](int k) { norms = norms + Complex<R>(Abs1(a(k, i)), Abs1(a(i, k))); });
      const int so_far = exponents[i];
      norms = team.Join(norms, Plus());
      int shift = 0;
      if (norms.re > 0 && norms.im > 0 && (norms.re > 3 * norms.im || norms.im > 3 * norms.re)) {
        const int wanted = so_far + ((ExponentOf(norms.im) - ExponentOf(norms.re)) / 2);
        shift = max(min(wanted, +kBalanceRange<R>), -kBalanceRange<R>) - so_far;
      }
      if (!team.AnyInStep(shift != 0)) continue;
      changed |= shift != 0;
      if (team.leads()) exponents[i] = so_far + shift;
      team.Each(0, shift == 0 ? 0 : a.rows, [&](int k) {
        if (k == i) return;
        a(k, i) = Ldexp(a(k, i), shift);
        a(i, k) = Ldexp(a(i, k), -shift);
      });
      team.Sync();
    }
    return changed;
  }
};

}  // namespace linalgd::cuda
