// The estimate of a condition number. The vectors of all climbs lie in shared memory, and the
// factors pass by them in squares, of which each warp holds one.
#include "backend/cuda/kernels/block/squares/copies.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/norm.cuh"
#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/condition.h"
#include "backend/inverse_norm.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Estimate {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  struct Args : EstimateArgs<T> {
    int warps;
  };
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(x_, args.a.rows);
    room.Place(squares_, kWarp, args.warps * kWarp);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    if (args.verdict && args.verdict(team.b) != 0) {
      if (team.leads()) args.rcond(team.b) = Blank<R>();
      return;
    }
    const Mat<T> lu = ViewOf(args.lu, team.b);
    const int n = lu.rows;
    const double norm = args.norms ? args.norms(team.b) : OneNorm(team, ViewOf(args.a, team.b));
    const R scale = ScaleForNorm<R>(norm);
#pragma unroll 1
    for (int pass = 0; pass < 3; ++pass) {
#pragma unroll 1
      for (int climb = 0; climb < kClimbs; ++climb) {
        if (pass == 2) {
          TakeSteepest(team, n, climb, scale);
          continue;
        }
        team.Each(0, n, [&](int i) {
          T& entry = x_[i].at[climb];
          entry = (pass == 0 ? T(StartOfClimb(climb, i, n)) : ConjugateSign(entry)) * scale;
        });
      }
      const bool transposed = pass == 1;
#pragma unroll 1
      for (int sweep = 0; sweep < 2; ++sweep)
        Sweep(team, transposed ? lu.Transposed() : lu, sweep == 1, (sweep == 1) == transposed);
    }
    const double estimate = LargestSum(team, n);
    if (team.leads()) args.rcond(team.b) = RcondOf<R>(norm / scale * estimate);
  }

 private:
  // One entry of each climb's vector.
  struct alignas(16) Entries {
    T at[kClimbs];
  };

  // Turns a gradient into the unit vector that it favours. An overflow goes on into the result.
  template <class Team>
  __device__ void TakeSteepest(Team& team, int n, int climb, R scale) const {
    Candidate<R> own{-1, 0};
    team.Each(0, n, [&](int i) {
      own = Larger()(own, Candidate<R>{InfiniteIfNan(Abs(x_[i].at[climb])), i});
    });
    const int steepest = team.BestRow(own);
    const R unit = own.magnitude == std::numeric_limits<R>::infinity() ? own.magnitude : scale;
    team.Each(0, n, [&](int i) { x_[i].at[climb] = T(i == steepest ? unit : 0); });
  }

  // Each warp sums for itself, so that the bits do not depend on how many there are.
  template <class Team>
  __device__ double LargestSum(const Team& team, int n) const {
    double largest = 0;
#pragma unroll 1
    for (int climb = 0; climb < kClimbs; ++climb) {
      double sum = 0;
      team.OwnWarp().Each(0, n, [&](int i) { sum += Abs(x_[i].at[climb]); });
      largest = std::fmax(largest, InfiniteIfNan(JoinWarp(sum, Plus())));
    }
    return largest;
  }

  // Solves with one triangle of `lu`, and syncs before and after. For each column of squares, the
  // first warp takes the one on the diagonal, while the next ones are already on their way.
  template <class Team>
  __device__ void Sweep(const Team& team, const Mat<T>& lu, bool upper, bool unit) const {
    const int n = lu.rows;
    const int count = (n + kWarp - 1) / kWarp;
    const int warp = WarpOfThread();
    const auto first_of = [&](int index) { return (upper ? count - 1 - index : index) * kWarp; };
#pragma unroll 1
    for (int column = 0; column < count; ++column) {
      const int left = first_of(column);
#pragma unroll 1
      for (int row = column; row < count; row += WarpsOfBlock()) {
        const bool has_square = row + warp < count;
        const int top = first_of(row + warp);
        const Mat<T> square =
            squares_.Block(0, warp * kWarp, min(kWarp, n - top), min(kWarp, n - left));
        if (has_square) StartSquare<T>(square, {&lu(top, left), lu.row_step, lu.col_step});
        AwaitCopies();
        if (top == left) SolveCorner(square, x_.From(left), upper, unit);
        if (row == column) team.Sync();
        if (has_square && top != left) Subtract(square, x_.From(left), x_.From(top));
        __syncwarp();
      }
    }
    team.Sync();
  }

  // Each lane divides its row by the diagonal, so that no division lies between two steps.
  __device__ static void SolveCorner(const Mat<T>& corner, Vec<Entries> x, bool upper, bool unit) {
    const bool has_row = LaneOfThread() < corner.rows;
    const int row = has_row ? LaneOfThread() : 0;
    const T diagonal = unit ? T(1) : corner(row, row);
    const R lift = LiftFor(Abs1(diagonal));
    const T reciprocal = Reciprocal(diagonal * lift);
    const auto divided = [&](T entry) { return entry * reciprocal * lift; };
    Entries own = x[row];
#pragma unroll
    for (T& entry : own.at) entry = divided(entry);
#pragma unroll 4
    for (int step = 0; step < corner.rows - 1; ++step) {
      const int k = upper ? corner.rows - 1 - step : step;
      const bool waits = upper ? row < k : row > k;
      const T factor = waits ? divided(corner(row, k)) : T(0);
#pragma unroll
      for (T& entry : own.at) entry = MinusProduct(entry, factor, FromLane(k, entry));
    }
    __syncwarp();
    if (has_row) x[row] = own;
  }

  __device__ static void Subtract(const Mat<T>& square, Vec<Entries> known, Vec<Entries> x) {
    const int row = LaneOfThread();
    if (row >= square.rows) return;
    Entries own = x[row];
#pragma unroll 4
    for (int k = 0; k < square.cols; ++k) {
      const T factor = square(row, k);
      const Entries solved = known[k];
#pragma unroll
      for (int c = 0; c < kClimbs; ++c) own.at[c] = MinusProduct(own.at[c], factor, solved.at[c]);
    }
    x[row] = own;
  }

  Vec<Entries> x_;
  Mat<T> squares_;
};

}  // namespace

template <class T>
bool TryEstimate(Context& context, const EstimateArgs<T>& args) {
  // One block is too little for a large matrix, unless the batch fills the device.
  constexpr int64_t kLargestLoneOrder = 512;
  constexpr int64_t kRowsPerMatrix = 64;
  // About so many warps keep a device's memory busy. Any more for a matrix would mostly wait.
  constexpr int64_t kBusyWarps = 2048;
  const Stack<T>& lu = args.lu;
  if (lu.rows > std::max(kLargestLoneOrder, kRowsPerMatrix * lu.count) || !HasShortSteps(lu))
    return false;
  const int64_t useful = std::min<int64_t>(CeilDiv(lu.rows, kWarp), kMostTeamWarps);
  for (int warps = Narrow(std::min(CeilDiv(kBusyWarps, lu.count), useful)); warps > 0; --warps) {
    if (LaunchBlocks<Estimate<T>>(context, {args, warps}, lu.count, warps * kWarp)) return true;
  }
  return false;
}

LINALGD_INSTANTIATE_KERNEL(TryEstimate, EstimateArgs);

}  // namespace linalgd::cuda
