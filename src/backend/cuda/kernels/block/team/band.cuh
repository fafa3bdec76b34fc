// The QR iteration on a real symmetric tridiagonal or upper bidiagonal matrix. One thread chases
// the bulge and notes its rotations, and the others apply them to the rows of the vectors. In a
// block, the first warp is at the next sweep meanwhile.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/chases.cuh"

namespace linalgd::cuda {

template <class R, bool kBidiagonal>
class Band {
 public:
  Vec<R> d;
  Vec<R> e;
  Vec<int> order;  // Filled by Sort().

  template <class Room>
  LINALGD_HD void Place(Room& room, int64_t n) {
    const bool block = room.of_block;
    n_ = static_cast<int>(n);
    const int buffers = block ? 2 : 1;
    room.Place(d, n + 1);
    room.Place(e, n);
    room.Place(rotations_, buffers * (kBidiagonal ? 2 : 1) * n);
    room.Place(spans_, block ? 2 : 0);
    order = {reinterpret_cast<int*>(e.data), e.step * static_cast<int>(sizeof(R) / sizeof(int))};
  }

  // Diagonalizes, rotating the columns of `right` and `left`, either of which may have no rows.
  // Returns false if that takes more than `sweeps_per_row` sweeps for each row. It syncs.
  template <class Team, class T>
  __device__ bool Iterate(Team& team, R largest, int sweeps_per_row, const Mat<T>& right,
                          const Mat<T>& left) {
    Progress progress{.hi = n_ - 1, .sweeps_left = sweeps_per_row * n_};
    auto lanes = team.OwnWarp();
    const int idle = Team::kBlock ? kWarp : 0;
#pragma unroll 1
    for (int turn = 0;; turn = Team::kBlock ? 1 - turn : 0) {
      const Vec<Rotation<R>> of_right = rotations_.From(turn * (kBidiagonal ? 2 : 1) * n_);
      const Vec<Rotation<R>> of_left = of_right.From(n_);
      Span span{};
      if (!Team::kBlock || team.lane < kWarp)
        span = Sweep(lanes, progress, largest, of_right, of_left);
      if (Team::kBlock && team.leads()) spans_[turn] = span;
      team.Sync();
      if (Team::kBlock) span = spans_[turn];
      if (!team.AnyInStep(span.lo < span.hi)) break;
      if (span.lo == span.hi || team.lane < idle) continue;
#pragma unroll 1
      for (int i = team.lane - idle; i < right.rows + left.rows; i += team.size - idle) {
        const bool is_right = !kBidiagonal || i < right.rows;
        RotateAlong((is_right ? right.Row(i) : left.Row(i - right.rows)).From(span.lo),
                    (is_right ? of_right : of_left).From(span.lo), span.hi - span.lo);
      }
    }
    return !team.Any(progress.sweeps_left < 0);
  }

  // Lists the entries of `d` in `order`, by ascending key, and syncs.
  template <class Team, class Key>
  __device__ void Sort(const Team& team, Key key) const {
    team.Each(0, n_, [&](int i) {
      const R own = key(d[i]);
      int before = 0;
#pragma unroll 4
      for (int k = 0; k < n_; ++k) before += key(d[k]) < own || (key(d[k]) == own && k < i) ? 1 : 0;
      order[before] = i;
    });
    team.Sync();
  }

 private:
  // After this many sweeps for one value, entries are judged beside the whole matrix and no longer
  // beside their neighbours. That is still backward stable, and ends the slow cases.
  static constexpr int kSweepsBeforeStall = 10;

  struct Span {
    int lo;
    int hi;
  };
  struct Progress {
    int hi;
    int sweeps_left;
    int sweeps_here = 0;
  };

  // One past the last negligible entry of e, and of d.
  struct alignas(4) Finds {
    short split;
    short zero;
  };

  template <class Lanes>
  __device__ Span Sweep(Lanes& lanes, Progress& progress, R largest, Vec<Rotation<R>> right,
                        Vec<Rotation<R>> left) const {
    const R floor = progress.sweeps_here < kSweepsBeforeStall ? kFloor<R> : kEpsilon<R> * largest;
    const auto splits = [&](int k) {
      const R neighbours = std::abs(d[k]) + std::abs(d[k + 1]);
      return !(std::abs(e[k]) > (kEpsilon<R> / 2 * neighbours) + floor);
    };
    int& hi = progress.hi;
#pragma unroll 1
    for (; hi > 0 && splits(hi - 1); --hi) progress.sweeps_here = 0;
    if (hi > 0 && --progress.sweeps_left < 0) hi = 0;
    ++progress.sweeps_here;

    Finds finds{};
    lanes.Each(0, hi, [&](int k) {
      if (splits(k)) {
        finds.split = static_cast<short>(k + 1);
      } else if (kBidiagonal && std::fmin(std::abs(d[k]), std::abs(d[k + 1])) <=
                                    std::fmax(kEpsilon<R> * std::abs(e[k]), floor)) {
        finds.zero = static_cast<short>(k + 1);
      }
    });
    finds = lanes.Join(finds, [](Finds a, Finds b) {
      return Finds{Larger()(a.split, b.split), Larger()(a.zero, b.zero)};
    });
    const int lo = finds.split;
    if (lanes.leads() && lo < hi) {
      if (lo > 0) e[lo - 1] = 0;
      const Chase<R> chase{d, e, lo, hi, right, left};
      if constexpr (!kBidiagonal) {
        chase.Tridiagonal();
      } else if (finds.zero > lo) {
        chase.SingularBidiagonal(floor);
      } else {
        chase.Bidiagonal();
      }
    }
    return {lo, hi};
  }

  int n_;
  Vec<Rotation<R>> rotations_;
  Vec<Span> spans_;
};

}  // namespace linalgd::cuda
