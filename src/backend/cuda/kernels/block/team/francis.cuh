// Francis's double-shift QR iteration, for real and complex matrices alike. It takes a Hessenberg
// matrix H to one with blocks of order 1 and 2 on its diagonal.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/rotations.cuh"
#include "backend/cuda/kernels/block/team/two_by_two.cuh"
#include "backend/cuda/kernels/common/reflector.cuh"

namespace linalgd::cuda {

template <class T>
class Francis {
 public:
  using R = Real<T>;
  using C = Complex<R>;

  // If `z` has no rows, only the diagonal blocks are kept right. Their bits are the same either
  // way.
  __device__ Francis(const Mat<T>& h, const Mat<T>& z, R largest)
      : h_(h), z_(z), largest_(largest) {}

  // Sets closes[k] where rows k - 1 and k are a block. The other entries below the diagonal then
  // count as zero. Returns false if that takes more than `patience` sweeps for each row. It syncs.
  template <class Team>
  __device__ bool Iterate(Team& team, int patience, Vec<int> closes) {
    team.Each(0, h_.rows, [&](int k) { closes[k] = 0; });
    team.Sync();
    int hi = h_.rows - 1;
    int sweeps_left = patience * h_.rows;
#pragma unroll 1
    while (true) {
#pragma unroll 1
      for (; hi > 0; sweeps_here_ = 0) {
        const bool single = Splits(hi);
        if (!single && hi > 1 && !Splits(hi - 1)) break;
        if (!single && team.leads()) closes[hi] = 1;
        hi -= single ? 1 : 2;
      }
      if (hi > 0 && --sweeps_left < 0) hi = 0;
      int lo = 0;
      team.Each(1, hi - 1, [&](int k) {
        if (Splits(k)) lo = k;
      });
      lo = team.Join(lo, Larger());
      if (!team.AnyInStep(hi > 0)) return sweeps_left >= 0;
      ++sweeps_here_;
      Sweep(team, lo, hi);
    }
  }

 private:
  static constexpr R kLeast = std::numeric_limits<R>::min() / kEpsilon<R>;
  static constexpr int kSweepsBetweenOddShifts = 10;
  // From then on, entries are judged beside the whole matrix.
  static constexpr int kSweepsBeforeStall = 25;

  // Whether entry (k, k - 1) is negligible, by the test of Ahues and Tisseur.
  __device__ bool Splits(int k) const {
    const R below = Abs1(h_(k, k - 1));
    const R floor = sweeps_here_ < kSweepsBeforeStall ? kLeast : kEpsilon<R> * largest_;
    if (!(below > floor)) return true;
    const T here = h_(k, k);
    const T before = h_(k - 1, k - 1);
    if (below > kEpsilon<R> * (Abs1(here) + Abs1(before))) return false;
    return below * Abs1(h_(k - 1, k)) <=
           (kEpsilon<R> * Abs1(here) * Abs1(before - here)) + (floor * floor);
  }

  // The first column of (H - s1) (H - s2), up to a factor.
  __device__ void StartBulge(int lo, int hi, T (&x)[3]) const {
    C first;
    C second;
    if (sweeps_here_ % kSweepsBetweenOddShifts == 0) {
      // LAPACK's way out of a cycle, from each end in turn.
      const bool top = sweeps_here_ % (2 * kSweepsBetweenOddShifts) != 0;
      const int k = top ? lo + 2 : hi;
      const R size = Abs1(h_(k, k - 1)) + Abs1(h_(k - 1, k - 2));
      const C middle = C(top ? h_(lo, lo) : h_(hi, hi)) + C(R(0.75) * size);
      first = middle + C(0, R(0.6614) * size);
      second = middle - C(0, R(0.6614) * size);
    } else {
      const BlockSpectrum<T> last(h_.From(hi - 1, hi - 1));
      second = last.near;
      first = kIsComplex<T> || last.is_pair ? last.far : last.near;
    }
    const Mat<T> top = h_.From(lo, lo);
    const C corner(top(0, 0));
    const R inverse = 1 / (Abs1(corner - second) + Abs1(top(1, 0)));
    const T below = top(1, 0) * inverse;
    x[0] = (below * top(0, 1)) + Convert<T>((corner - first) * ((corner - second) * inverse));
    x[1] = below * Convert<T>((corner - first) + (C(top(1, 1)) - second));
    x[2] = below * top(2, 1);
  }

  // Multiplies the first entries of y by I - tau v v^H, where v = (1, v1, v2).
  __device__ static void Reflect(Vec<T> y, bool three, T tau, T v1, T v2) {
    const T y0 = y[0];
    const T y1 = y[1];
    const T y2 = three ? y[2] : T(0);
    const T factor = tau * MinusProduct(MinusProduct(y0, -Conj(v1), y1), -Conj(v2), y2);
    y[0] = y0 - factor;
    y[1] = MinusProduct(y1, v1, factor);
    if (three) y[2] = MinusProduct(y2, v2, factor);
  }

  template <class Team>
  __device__ void Sweep(const Team& team, int lo, int hi) const {
    const bool whole = z_.rows > 0;
    T x[3] = {};
    if (lo < hi) {
      StartBulge(lo, hi, x);
      if (lo > 0 && team.leads()) h_(lo, lo - 1) = T(0);
    }
    team.Sync();
#pragma unroll 1
    for (int k = lo; team.AnyInStep(k < hi); ++k) {
      const bool three = k + 1 < hi;
      const Vec<T> bulge = h_.Col(k - 1).From(k);
      Reflector<T> reflector{};
      if (k < hi) {
        if (k > lo) {
          x[0] = bulge[0];
          x[1] = bulge[1];
          x[2] = three ? bulge[2] : T(0);
        }
        reflector = MakeReflectorOf<T, 3>(0, [&](int i) -> T& { return x[i]; });
        team.Each(k, whole ? h_.cols : hi + 1, [&](int j) {
          Reflect(h_.Col(j).From(k), three, Conj(reflector.tau), x[1], x[2]);
        });
      }
      team.Sync();
      if (k < hi) {
        if (k > lo && team.leads()) {
          bulge[0] = reflector.beta;
          bulge[1] = T(0);
          if (three) bulge[2] = T(0);
        }
        team.Each(whole ? -z_.rows : lo, min(k + 3, hi) + 1, [&](int i) {
          const Vec<T> row = i < 0 ? z_.Row(z_.rows + i) : h_.Row(i);
          Reflect(row.From(k), three, reflector.tau, Conj(x[1]), Conj(x[2]));
        });
      }
      team.Sync();
    }
  }

  Mat<T> h_;
  Mat<T> z_;
  R largest_;
  int sweeps_here_ = 0;
};

}  // namespace linalgd::cuda
