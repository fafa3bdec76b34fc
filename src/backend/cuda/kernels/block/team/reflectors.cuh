// Reflectors that a team makes and applies.
#pragma once

#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"

namespace linalgd::cuda {

// Overwrites x, of any magnitude, with v, and syncs.
template <class Team, class T>
__device__ Reflector<T> MakeReflector(Team& team, Vec<T> x, int length) {
  using R = Real<T>;
  T head;
  R tail;
  int exponent = 0;
#pragma unroll 1
  for (bool scaled = false;; scaled = true) {
    head = x[0];
    if constexpr (Team::kBlock) {
      R own = 0;
      team.Each(1, length, [&](int i) { own += Square(x[i]); });
      tail = team.Join(own, Plus());
    } else {
      // Each lane for itself, so that the bits do not depend on how many there are.
      tail = Re(Dot<true>(x.From(1), x.From(1), length - 1));
      team.Sync();
    }
    const bool unsafe = !IsSafeSquare(Square(head) + tail);
    if (scaled || !team.AnyInStep(unsafe)) break;
    const Mat<T> column{x.data, length, 1, x.step, 0};
    const R largest = LargestOf(team, column);
    if (unsafe) exponent = -ExponentOf(largest);
    Rescale(team, column, exponent, false);
  }
  Reflector<T> reflector = ReflectorFor(head, tail);
  team.Each(0, length, [&](int i) { x[i] = i == 0 ? T(1) : x[i] * reflector.scale; });
  reflector.beta = Unscaled(reflector.beta, exponent);
  team.Sync();
  return reflector;
}

// A Dot that a block sums in runs, since the rounding errors of many equal terms all go one way.
template <class Team, bool kConjugateX, class T>
__device__ T LongDot(Vec<T> x, Vec<T> y, int n) {
  constexpr int kRun = 32;
  if constexpr (!Team::kBlock) return Dot<kConjugateX>(x, y, n);
  T sum(0);
#pragma unroll 1
  for (int first = 0; first < n; first += kRun) {
    sum = sum + Dot<kConjugateX>(x.From(first), y.From(first), min(n - first, kRun));
  }
  return sum;
}

// Overwrites c with (I - tau v v^H) c, and syncs. kConjugate takes the conjugate of v, with which
// the transpose of a matrix is multiplied from the right.
template <bool kConjugate = false, class Team, class T>
__device__ void Reflect(const Team& team, Vec<T> v, T tau, const Mat<T>& c) {
  team.EachLine(c.cols, c.rows, c.spilled && c.row_step == 1, [&](int j, Portion portion) {
    const Vec<T> own_v = portion.Of(v);
    const Vec<T> column = portion.Of(c.Col(j));
    const T factor = tau * portion.Total(LongDot<Team, !kConjugate>(own_v, column, portion.count));
    Update(
        column, portion.count,
        [&](T entry, T of_v) { return MinusProduct(entry, ConjIf<kConjugate>(of_v), factor); },
        own_v);
  });
  team.Sync();
}

// Clears column k of `a` below its diagonal, where v then lies, and applies H^H to the later
// columns.
template <class Team, class T>
__device__ void EliminateColumn(Team& team, const Mat<T>& a, int k, Vec<T> tau,
                                Vec<Real<T>> diagonal) {
  const Vec<T> v = a.Col(k).From(k);
  const Reflector<T> reflector = MakeReflector(team, v, a.rows - k);
  if (team.leads()) {
    tau[k] = reflector.tau;
    diagonal[k] = reflector.beta;
  }
  Reflect(team, v, Conj(reflector.tau), a.From(k, k + 1));
}

// Overwrites `a`, whose first `count` columns hold reflectors, with the leading columns of their
// product, and syncs.
template <class Team, class T>
__device__ void FormQ(const Team& team, const Mat<T>& a, Vec<T> tau, int count) {
  team.Each(0, a.cols, [&](int j) {
    Update(a.Col(j), j < count ? j : a.rows, [](T) { return T(0); });
    if (j >= count) a(j, j) = T(1);
  });
  team.Sync();
#pragma unroll 1
  for (int k = count - 1; k >= 0; --k) {
    const Vec<T> v = a.Col(k).From(k);
    const T factor = tau[k];
    Reflect(team, v, factor, a.From(k, k + 1));
    team.Each(0, a.rows - k, [&](int i) { v[i] = MinusProduct(T(i == 0 ? 1 : 0), factor, v[i]); });
    team.Sync();
  }
}

// As FormQ for a square matrix whose first row and column the reflectors leave alone.
template <class Team, class T>
__device__ void FormBorderedQ(const Team& team, const Mat<T>& q, Vec<T> tau) {
  team.Each(0, q.rows, [&](int k) { q(k, 0) = q(0, k) = T(k == 0 ? 1 : 0); });
  FormQ(team, q.From(1, 1), tau, q.rows - 1);
}

}  // namespace linalgd::cuda
