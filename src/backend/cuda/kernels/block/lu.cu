// LU with partial pivoting in a block's shared memory, for the factors and solutions that strips do
// not take. Right-hand sides ride along as further columns.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/direct.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Lu {
 public:
  static constexpr int kRegisters = sizeof(T) == 4 ? kUsualRegisters<T> : 128;
  using Args = LuArgs<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(order_, args.a.rows);
    room.Place(pivots_, args.a.cols);
    room.Place(all_, args.a.rows, args.a.cols + args.rhs.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const Mat<T> a = all_.Block(0, 0, all_.rows, static_cast<int>(args.a.cols));
    const Mat<T> x = all_.From(0, a.cols);
    team.Each(0, a.rows, [&](int i) { order_[i] = i; });
    R largest = Load(team, ViewOf(args.a, team.b), a);
    if (args.rhs) largest = Larger()(largest, Load(team, ViewOf(args.rhs, team.b), x));
    const int steps = min(a.rows, a.cols);
    const int info = std::isfinite(largest) || args.panel.is_panel
                         ? Factor(team, steps, args.no_pivot)
                         : kInfoNotFinite;

    if (args.goal == LuGoal::kFactors) {
      Store(team, args.out, info < 0, [&](int i, int j) { return a(i, j); });
      Store(team, args.pivots, info < 0,
            [&](int k, int) { return args.panel.first + pivots_[k] + 1; });
      if (args.order) Store(team, args.order, false, [&](int i, int) { return order_[i]; });
    } else if (info != 0) {
      Store(team, args.out, true, [](int, int) { return T(0); });
    } else {
      SubstituteBack(team, a, x);
      Store(team, args.out, false, [&](int i, int j) { return x(i, j); });
    }
    StorePanelInfo(team, args.info, args.panel, info);
  }

 private:
  // Returns the step of the first zero pivot, from 1, or 0.
  template <class Team>
  __device__ int Factor(Team& team, int steps, bool no_pivot) const {
    int info = 0;
#pragma unroll 1
    for (int first = 0; first < steps; first += kPanel) {
      const int end = min(first + kPanel, steps);
#pragma unroll 1
      for (int k = first; k < end; ++k) {
        if (!Eliminate(team, k, end, no_pivot) && info == 0) info = k + 1;
      }
      team.Sync();
      const int width = end - first;
      const Mat<T> u = all_.Block(first, end, width, all_.cols - end);
      SolvePanelRows(team, all_.From(first, first), u);
      SubtractProduct<sizeof(T) < 16 ? 4 : 2>(team, all_.From(end, end),
                                              all_.Block(end, first, all_.rows - end, width), u);
    }
    return info;
  }

  // Row i is always that of thread i modulo the team's size, so the search for a pivot needs no
  // barrier after the step before. Returns whether the pivot is not zero.
  template <class Team>
  __device__ bool Eliminate(Team& team, int k, int end, bool no_pivot) const {
    const Mat<T>& a = all_;
    Candidate<R> best{-1, k};
    team.Each(0, no_pivot ? k + 1 : a.rows, [&](int i) {
      if (i >= k) best = Larger()(best, Candidate<R>{Abs1(a(i, k)), i});
    });
    const int row = team.BestRow(best);
    team.Each(0, a.cols, [&](int j) { Swap(a(k, j), a(row, j)); });
    if (team.lane == team.size - 1) {
      Swap(order_[k], order_[row]);
      pivots_[k] = row;
    }
    team.Sync();

    const T pivot = a(k, k);
    if (pivot == T(0)) return false;
    team.Each(0, a.rows, [&](int i) {
      if (i <= k) return;
      T top[kPanel - 1];
      T own[kPanel - 1];
#pragma unroll
      for (int p = 0; p < kPanel - 1; ++p) {
        if (k + 1 + p >= end) continue;
        top[p] = a(k, k + 1 + p);
        own[p] = a(i, k + 1 + p);
      }
      const T factor = a(i, k) = a(i, k) / pivot;
#pragma unroll
      for (int p = 0; p < kPanel - 1; ++p) {
        if (k + 1 + p < end) a(i, k + 1 + p) = MinusProduct(own[p], factor, top[p]);
      }
    });
    return true;
  }

  // SolveLower for the few rows of a panel, in registers.
  template <class Team>
  __device__ static void SolvePanelRows(const Team& team, const Mat<T>& l, const Mat<T>& u) {
    team.Each(0, u.cols, [&](int j) {
      T x[kPanel];
#pragma unroll
      for (int i = 0; i < kPanel; ++i) {
        if (i >= u.rows) break;
        x[i] = u(i, j);
#pragma unroll
        for (int p = 0; p < i; ++p) x[i] = MinusProduct(x[i], l(i, p), x[p]);
      }
#pragma unroll
      for (int i = 1; i < kPanel; ++i) {
        if (i < u.rows) u(i, j) = x[i];
      }
    });
    team.Sync();
  }

  // Many right-hand sides have a thread each, and few a warp.
  template <class Team>
  __device__ static void SubstituteBack(const Team& team, const Mat<T>& u, const Mat<T>& x) {
    if (x.cols > 2 * team.size / kWarp) return SolveLower(team, u.Reversed(), x.RowsReversed());
#pragma unroll 1
    for (int j = team.lane / kWarp; j < x.cols; j += team.size / kWarp) {
      const Vec<T> y = x.Col(j).BackFrom(x.rows - 1);
#pragma unroll 1
      for (int first = 0; first < x.rows; first += kWarp) {
        const int width = min(kWarp, x.rows - first);
        const Mat<T> l = u.Reversed().Block(first, first, x.rows - first, width);
        SolveByWarp(l, y.From(first), false);
        team.OwnWarp().Each(width, l.rows, [&](int i) {
          y[first + i] = y[first + i] - Dot(l.Row(i), y.From(first), width);
        });
        __syncwarp();
      }
    }
    team.Sync();
  }

  Vec<int> order_;
  Vec<int> pivots_;
  Mat<T> all_;
};

}  // namespace

template <class T>
bool TryLu(Context& context, const LuArgs<T>& args) {
  if (TryStripLu(context, args)) return true;
  if (args.goal != LuGoal::kFactors && args.goal != LuGoal::kSolve) return false;
  const int64_t longer = std::max(args.a.rows, args.a.cols + args.rhs.cols);
  return LaunchBlocks<Lu<T>>(context, args, args.info.count, ThreadsForProducts<T>(longer));
}

LINALGD_INSTANTIATE_KERNEL(TryLu, LuArgs);

}  // namespace linalgd::cuda
