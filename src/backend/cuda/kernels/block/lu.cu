// LU with partial pivoting in a block's shared memory. Right-hand sides ride along as further
// columns.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/determinant.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Lu {
 public:
  static constexpr int kRegisters = sizeof(T) == 4 ? kUsualRegisters<T> : 128;
  using Job = LuJob<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    room.Place(order_, job.a.rows);
    room.Place(pivots_, job.a.cols);
    room.Place(lines_, job.goal == LuGoal::kInverse ? 2 * job.a.rows : 0);
    room.Place(all_, job.a.rows, job.a.cols + job.rhs.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const Mat<T> a = all_.Block(0, 0, all_.rows, static_cast<int>(job.a.cols));
    const Mat<T> x = all_.From(0, a.cols);
    team.Each(0, a.rows, [&](int i) { order_[i] = i; });
    R largest = Load(team, ViewOf(job.a, team.b), a);
    if (job.rhs) largest = Larger()(largest, Load(team, ViewOf(job.rhs, team.b), x));
    const int steps = min(a.rows, a.cols);
    int info = std::isfinite(largest) || job.panel.is_panel ? Factor(team, steps, job.no_pivot)
                                                            : kInfoNotFinite;

    if (job.goal == LuGoal::kFactors) {
      Store(team, job.out, info < 0, [&](int i, int j) { return a(i, j); });
      Store(team, job.pivots, info < 0,
            [&](int k, int) { return job.panel.first + pivots_[k] + 1; });
      if (job.order) Store(team, job.order, false, [&](int i, int) { return order_[i]; });
    } else if (job.goal == LuGoal::kDeterminant) {
      StoreDeterminant(team, job, info);
      info = min(info, 0);
    } else if (info != 0) {
      Store(team, job.out, true, [](int, int) { return T(0); });
    } else if (job.goal == LuGoal::kSolve) {
      SubstituteBack(team, a, x);
      Store(team, job.out, false, [&](int i, int j) { return x(i, j); });
    } else {
      Invert(team, a);
      const Mat<T> out = ViewOf(job.out, team.b);
      Move(
          team, out, [&](int i, int j) { return a(i, j); },
          [&](int i, int j, T entry) { out(i, order_[j]) = entry; });
    }
    StorePanelInfo(team, job.info, job.panel, info);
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
        team.Crew().Each(width, l.rows, [&](int i) {
          y[first + i] = y[first + i] - Dot(l.Row(i), y.From(first), width);
        });
        __syncwarp();
      }
    }
    team.Sync();
  }

  // As LAPACK's getri, it solves X U = I and then Y L = X, a column at a time, with a thread for
  // each row. A column of the factors is copied out before its place is taken.
  template <class Team>
  __device__ void Invert(const Team& team, const Mat<T>& a) const {
    const int n = a.rows;
#pragma unroll 1
    for (int step = 0; step < 2 * n; ++step) {
      const int j = step < n ? step : (2 * n) - 1 - step;
      const Vec<T> line = lines_.From(step % 2 * n);
      if (step == n) team.Sync();
      team.Each(0, n, [&](int i) { line[i] = a(i, j); });
      team.Sync();
      const bool of_u = step < n;
      // Backwards from the column before, or forwards from the one after.
      team.EachLine(of_u ? j + 1 : n, of_u ? j : n - 1 - j, false, [&](int i, Portion portion) {
        const Vec<T> row = of_u ? a.Row(i).BackFrom(j - 1) : a.Row(i).From(j + 1);
        const Vec<T> column = of_u ? line.BackFrom(j - 1) : line.From(j + 1);
        const int count = of_u ? portion.CountBelow(j - i) : portion.count;
        const T sum = portion.Total(Dot(portion.Of(row), portion.Of(column), count));
        if (!portion.leads) return;
        a(i, j) = of_u ? (T(i == j ? 1 : 0) - sum) / line[j] : (i <= j ? line[i] : T(0)) - sum;
      });
    }
    team.Sync();
  }

  template <class Team>
  __device__ void StoreDeterminant(const Team& team, const Job& job, int info) const {
    if (team.lane >= kWarp) return;
    auto det = Determinant<T>::Of(T(1));
    team.Crew().Each(0, info == 0 ? all_.rows : 0, [&](int k) {
      det = det * Determinant<T>::Of(pivots_[k] == k ? all_(k, k) : -all_(k, k));
    });
    det = JoinWarp(det, Times());
    if (team.leads()) det.Store(info, job.out, job.log_abs, team.b);
  }

  Vec<int> order_;
  Vec<int> pivots_;
  Vec<T> lines_;
  Mat<T> all_;
};

// A warp takes a column. The rows that move are the panel's own and the pivots', so each lane
// fetches one of each.
template <class T>
__global__ void ExchangeKernel(const ExchangeJob<T> job, int columns_each, int blocks_each) {
  const Mat<T> l{reinterpret_cast<T*>(DynamicShared()), kWarp, kWarp, 1, kWarp};
  const int64_t b = blockIdx.x / blocks_each;
  const Mat<T> a = ViewOf(job.rows, b);
  const int width = static_cast<int>(job.pivots.rows);
  const int lane = threadIdx.x % kWarp;
  const int warps = blockDim.x / kWarp;
  const bool has_row = lane < width;
  for (int j = threadIdx.x / kWarp; j < width && has_row; j += warps)
    l(lane, j) = a(lane, job.first + j);
  const int far = has_row ? job.pivots(b, lane) - 1 - job.first : 0;
  const int own_source = has_row ? job.order(b, lane) : 0;
  const int far_source = job.order(b, far);
  __syncthreads();

  const int start = static_cast<int>(blockIdx.x % blocks_each) * columns_each;
  const int end = min(start + columns_each, a.cols - width);
  for (int other = start + (threadIdx.x / kWarp); other < end; other += warps) {
    const Vec<T> column = a.Col(other < job.first ? other : other + width);
    T own = column[own_source];
    const T displaced = column[far_source];
    __syncwarp();
    if (far >= width) column[far] = displaced;
    for (int k = 0; k < width - 1 && other >= job.first; ++k) {
      const T x = FromLane(k, own);
      if (lane > k && has_row) own = MinusProduct(own, l(lane, k), x);
    }
    if (has_row) column[lane] = own;
  }
}

}  // namespace

template <class T>
bool TryLu(Context& context, const LuJob<T>& job) {
  const int64_t longer = std::max(job.a.rows, job.a.cols + job.rhs.cols);
  return LaunchBlocks<Lu<T>>(context, job, job.info.count, ThreadsForProducts<T>(longer));
}

template <class T>
bool TryExchange(Context& context, const ExchangeJob<T>& job) {
  constexpr int kThreads = 256;
  constexpr int kColumnsEach = 32;
  const int64_t blocks_each = CeilDiv(job.rows.cols - job.pivots.rows, kColumnsEach);
  if (job.pivots.rows > kWarp) return false;
  if (blocks_each > 0) {
    Launch(context, ExchangeKernel<T>,
           {job.rows.count * blocks_each, kThreads, kWarp * kWarp * sizeof(T)}, job, kColumnsEach,
           Narrow(blocks_each));
  }
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryLu, LuJob);
LINALGD_INSTANTIATE_KERNEL(TryExchange, ExchangeJob);

}  // namespace linalgd::cuda
