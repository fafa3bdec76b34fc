// Francis's double-shift QR iteration, for real and complex matrices alike. It takes a Hessenberg
// matrix H to one with blocks of order 1 and 2 on its diagonal.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/bulges.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/rotations.cuh"
#include "backend/cuda/kernels/block/team/two_by_two.cuh"

namespace linalgd::cuda {

// What a block needs to chase a bulge: the steps of a sweep, and a place for a window of H if that
// is not in shared memory.
template <class T>
struct ChaseRoom {
  static constexpr int kWindow = kWarp;

  Vec<BulgeStep<T>> steps;
  Mat<T> window;
};

template <class T>
class Francis {
 public:
  using R = Real<T>;
  using C = Complex<R>;

  // If `z` has no rows, only the diagonal blocks are kept right. Their bits are the same either
  // way.
  __device__ Francis(const Mat<T>& h, const Mat<T>& z, const ChaseRoom<T>& room, R largest)
      : h_(h), z_(z), room_(room), largest_(largest) {}

  // Sets closes[k] where rows k - 1 and k are a block. The other entries below the diagonal then
  // count as zero. Returns false if that takes more than `sweeps_per_row` sweeps for each row. It
  // syncs.
  template <class Team>
  __device__ bool Iterate(Team& team, int sweeps_per_row, Vec<int> closes) {
    team.Each(0, h_.rows, [&](int k) { closes[k] = 0; });
    team.Sync();
    int hi = h_.rows - 1;
    int sweeps_left = sweeps_per_row * h_.rows;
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

  // The rows and columns that a step is applied to. With rows of Z, those of H begin at 0.
  struct Reach {
    int first_row;
    int end_column;
    int rows_of_z;
  };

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

  template <class Team>
  __device__ void Sweep(const Team& team, int lo, int hi) const {
    T x[3] = {};
    if (lo < hi) {
      StartBulge(lo, hi, x);
      if (lo > 0 && team.leads()) h_(lo, lo - 1) = T(0);
    }
    team.Sync();
    const bool whole = z_.rows > 0;
    const Reach reach{whole ? 0 : lo, whole ? h_.cols : hi + 1, z_.rows};
    if constexpr (Team::kBlock) {
      ChaseInWindows(team, x, lo, hi, reach);
    } else {
#pragma unroll 1
      for (int k = lo; team.AnyInStep(k < hi); ++k) Step(team, h_, x, k, k == lo, hi, reach);
    }
  }

  // Moves the bulge on from column k - 1 of `h`, or else begins it from x. It syncs.
  template <class Team>
  __device__ BulgeStep<T> Step(const Team& team, const Mat<T>& h, T (&x)[3], int k, bool begins,
                               int hi, Reach reach) const {
    const bool three = k + 1 < hi;
    const Vec<T> bulge = h.Col(k - 1).From(k);
    BulgeStep<T> step{};
    R beta = 0;
    if (k < hi) {
      if (!begins) {
        x[0] = bulge[0];
        x[1] = bulge[1];
        x[2] = three ? bulge[2] : T(0);
      }
      step = BulgeStep<T>::For(x, beta);
      team.Each(k, reach.end_column,
                [&](int j) { step.OfColumns().Apply(h.Col(j).From(k), three); });
    }
    team.Sync();
    if (k < hi) {
      if (!begins && team.leads()) {
        bulge[0] = beta;
        bulge[1] = T(0);
        if (three) bulge[2] = T(0);
      }
      team.Each(reach.first_row - reach.rows_of_z, min(k + 3, hi) + 1, [&](int i) {
        step.OfRows().Apply((i < 0 ? z_.Row(z_.rows + i) : h.Row(i)).From(k), three);
      });
    }
    team.Sync();
    return step;
  }

  // The first warp chases the bulge through a window on the diagonal, and notes its steps. The
  // columns to the right then take them all at once. The rows above, and Z, wait for the sweep's
  // end.
  __device__ void ChaseInWindows(const Team<true>& team, T (&x)[3], int lo, int hi,
                                 Reach reach) const {
    // A step reaches one column back and three rows down.
    constexpr int kSteps = ChaseRoom<T>::kWindow - 4;
#pragma unroll 1
    for (int first = lo; first < hi; first += kSteps) {
      const int end = min(first + kSteps, hi);
      const int corner = max(first - 1, lo);
      const int size = min(end + 2, hi) + 1 - corner;
      const Mat<T> part = h_.Block(corner, corner, size, size);
      const Mat<T> window = h_.spilled ? room_.window.Block(0, 0, size, size) : part;
      if (h_.spilled) {
        Fill(team, window, part);
        team.Sync();
      }
#pragma unroll 1
      for (int k = first; k < end && team.lane < kWarp; ++k) {
        const BulgeStep<T> step = Step(team.OwnWarp(), window, x, k - corner, k == lo, hi - corner,
                                       {first - corner, size, 0});
        if (team.leads()) room_.steps[k] = step;
      }
      team.Sync();
      if (h_.spilled) Fill(team, part, window);
      team.Each(corner + size, reach.end_column,
                [&](int j) { ReflectAlong(h_.Col(j), false, room_.steps, first, end, hi); });
      team.Sync();
    }
    team.Each(reach.first_row - reach.rows_of_z, hi, [&](int i) {
      const int first = i < lo ? lo : lo + ((((i - lo) / kSteps) + 1) * kSteps);
      ReflectAlong(i < 0 ? z_.Row(z_.rows + i) : h_.Row(i), true, room_.steps, first, hi, hi);
    });
    team.Sync();
  }

  Mat<T> h_;
  Mat<T> z_;
  ChaseRoom<T> room_;
  R largest_;
  int sweeps_here_ = 0;
};

}  // namespace linalgd::cuda
