// Francis's double-shift QR iteration, for real and complex matrices alike. It takes a Hessenberg
// matrix H to one with blocks of order 1 and 2 on its diagonal.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/bulges.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/rotations.cuh"
#include "backend/cuda/kernels/block/team/shifts.cuh"

namespace linalgd::cuda {

template <class T>
class Francis {
 public:
  using R = Real<T>;

  // If `z` has no rows, only the diagonal blocks are kept right. Their bits are the same either
  // way. Only a block needs `steps`, which has a place for each row.
  __device__ Francis(const Mat<T>& h, const Mat<T>& z, Vec<BulgeStep<T>> steps, R largest)
      : h_(h), z_(z), steps_(steps), largest_(largest) {}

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
  static constexpr int kSweepsBetweenOddShifts = 10;
  static constexpr R kNoise = 64 * kEpsilon<R>;

  // The rows and columns that a step is applied to. With rows of Z, those of H begin at 0.
  struct Reach {
    int first_row;
    int end_column;
    int rows_of_z;
  };

  __device__ bool Splits(int k) const {
    return SplitsAt(h_, k, SplittingFloor(sweeps_here_, largest_));
  }

  __device__ void StartBulge(int lo, int hi, T (&x)[3]) {
    const Mat<T> top = h_.From(lo, lo);
    Shifts<T> shifts;
    if (sweeps_here_ % kSweepsBetweenOddShifts == 0) {
      // From each end in turn.
      const bool from_top = sweeps_here_ % (2 * kSweepsBetweenOddShifts) != 0;
      shifts = Shifts<T>::Odd(h_, from_top ? lo + 2 : hi, from_top ? top(0, 0) : h_(hi, hi));
    } else {
      const BlockSpectrum<T> last(h_.From(hi - 1, hi - 1));
      // A block that hangs by rounding errors alone is better split in two.
      const bool both = takes_both_ && Abs1(h_(hi - 1, hi - 2)) > kNoise * Abs1(h_(hi, hi - 1));
      shifts = {both || last.is_pair ? last.far : last.near, last.near};
    }
    shifts.StartBulge(top, x);
    // If H has no other values, nothing but rounding errors is left to begin a bulge with.
    if (takes_both_ &&
        Abs1(x[0]) + Abs1(x[1]) + Abs1(x[2]) < std::sqrt(kEpsilon<R>) * Abs1(top(1, 0))) {
      takes_both_ = false;
      Shifts<T>{shifts.second, shifts.second}.StartBulge(top, x);
    }
  }

  template <class Team>
  __device__ void Sweep(const Team& team, int lo, int hi) {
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
    T beta(0);
    if (k < hi) {
      if (!begins) {
        x[0] = bulge[0];
        x[1] = bulge[1];
        x[2] = three ? bulge[2] : T(0);
      }
      step = BulgeStep<T>::For(x, beta);
      team.Each(k, reach.end_column, [&](int j) { step.Apply(h.Col(j).From(k), three); });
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
    constexpr int kSteps = kWarp - 4;
#pragma unroll 1
    for (int first = lo; first < hi; first += kSteps) {
      const int end = min(first + kSteps, hi);
      const int corner = max(first - 1, lo);
      const int size = min(end + 2, hi) + 1 - corner;
      const Mat<T> window = h_.Block(corner, corner, size, size);
#pragma unroll 1
      for (int k = first; k < end && team.lane < kWarp; ++k) {
        const BulgeStep<T> step = Step(team.OwnWarp(), window, x, k - corner, k == lo, hi - corner,
                                       {first - corner, size, 0});
        if (team.leads()) steps_[k] = step;
      }
      team.Sync();
      team.Each(corner + size, reach.end_column,
                [&](int j) { ReflectAlong(h_.Col(j), false, steps_, first, end, hi); });
      team.Sync();
    }
    team.Each(reach.first_row - reach.rows_of_z, hi, [&](int i) {
      const int first = i < lo ? lo : lo + ((((i - lo) / kSteps) + 1) * kSteps);
      ReflectAlong(i < 0 ? z_.Row(z_.rows + i) : h_.Row(i), true, steps_, first, hi, hi);
    });
    team.Sync();
  }

  Mat<T> h_;
  Mat<T> z_;
  Vec<BulgeStep<T>> steps_;
  R largest_;
  int sweeps_here_ = 0;
  // Whether both values of the last block are shifts, even if they are no conjugates. That saves
  // sweeps, and with them rounding errors.
  bool takes_both_ = kIsComplex<T>;
};

}  // namespace linalgd::cuda
