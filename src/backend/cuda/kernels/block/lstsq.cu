// Least squares by QR, for a matrix that is not wide. The right-hand sides ride along as further
// columns.
//
// Only R lies in shared memory. It starts as zeros, and takes in a slab of kRows rows at a time, of
// which each thread keeps one column in registers. Reflector k clears column k of the slab into
// R(k, k). Column 0 is cleared first and so needs no thread, which leaves one for a right-hand
// side.
#include <limits>

#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/verdict.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/full_rank.h"

namespace linalgd::cuda {
namespace {

template <class T, int kRows>
class Lstsq {
 public:
  using Args = LstsqArgs<T>;
  using R = Real<T>;
  static constexpr int kRegisters = std::min<int>((kRows * sizeof(T) / 2) + 56, kMostTeamRegisters);

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(lines_, 2);
    room.Place(diagonals_, 2 * args.a.cols);
    room.Place(r_, args.a.cols, args.a.cols + args.rhs.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const int n = r_.rows;
    const int j = team.lane + 1;
    const Mat<T> a = ViewOf(args.a, team.b);
    const Vec<T> source = j < n ? a.Col(j) : ViewOf(args.rhs, team.b).Col(j - n);
    if (j < r_.cols) Update(r_.Col(j), n, [](T) { return T(0); });
    Vec<R> diagonal = diagonals_;
    Vec<R> next_diagonal = diagonals_.From(n);
    team.Each(0, n, [&](int k) { diagonal[k] = 0; });

    Largest<T> of_column;
    Largest<T> of_first;
    R residual = 0;
#pragma unroll 1
    for (int top = 0; top < a.rows; top += kRows) {
      const int rows = j < r_.cols ? a.rows - top : 0;
      Vec<T> slab = source.From(top);
      T column[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const T& entry = slab.Next();
        column[i] = i < rows ? entry : T(0);
      }
      team.Each(0, kRows, [&](int i) {
        lines_[0][i] = of_first.See(top + i < a.rows ? a(top + i, 0) : T(0));
      });
#pragma unroll
      for (const T entry : column) of_column.See(entry);
      TakeIn(team, column, diagonal, next_diagonal);
      Swap(diagonal, next_diagonal);
#pragma unroll
      for (const T entry : column) residual += Square(entry);
    }

    const R of_a = (j < n ? of_first.With(of_column) : of_first).Of(team);
    const R of_rhs = (j < n ? Largest<T>() : StandingOut(of_column)).Of(team);
    const int info =
        JudgeLeastSquares(of_a, of_rhs, Solve(team, diagonal, args.rcond), args.sweep_limit);
    StoreInfo(team, args.info, info);
    StoreInfo(team, args.rank, info == 0 ? n : 0);
    Store(team, args.x, info != 0, [&](int i, int c) { return r_(i, n + c); });
    if (team.live && j >= n && j < r_.cols) {
      args.residuals(team.b, j - n) = info != 0 ? Blank<R>() : (a.rows > n ? residual : 0);
    }
  }

 private:
  using Line = PackedLine<T, kRows>;

  // Column k of the slab is shown to all in one of two lines. Every thread works out its reflector.
  template <class Team>
  __device__ void TakeIn(const Team& team, T (&column)[kRows], Vec<R> diagonal,
                         Vec<R> next_diagonal) const {
    constexpr R kLeastSquare = std::numeric_limits<R>::min() / kEpsilon<R>;
    const int j = team.lane + 1;
    team.Sync();
#pragma unroll 1
    for (int k = 0; k < r_.rows; ++k) {
      const bool active = j > k && j < r_.cols;
      // Only a whole warp skips the work, which keeps the columns in their registers.
      if (!Team::kBlock || (team.lane | (kWarp - 1)) >= k) {
        T x[kRows];
        T overlaps[2] = {};
        R squares[2] = {};
        lines_[k % 2].Read(x);
        const T top = active ? r_(k, j) : T(0);
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          overlaps[i % 2] = MinusProduct(overlaps[i % 2], -Conj(x[i]), column[i]);
          squares[i % 2] += Square(x[i]);
        }
        // As ReflectorFor, with one division and no branch. The head is real.
        const R head = diagonal[k];
        const R tail = squares[0] + squares[1];
        const bool skip = !(tail > kLeastSquare);
        const R square = (head * head) + tail;
        const R inverse = std::copysign(InverseRoot(skip ? 1 : square), head);
        const R gap = skip ? 1 : head + (square * inverse);
        const R scale = 1 / gap;
        const T factor = (top + ((overlaps[0] + overlaps[1]) * scale)) * (skip ? 0 : gap * inverse);
        const T scaled = factor * scale;
#pragma unroll
        for (int i = 0; i < kRows; ++i) column[i] = MinusProduct(column[i], x[i], scaled);
        if (active) r_(k, j) = top - factor;
        if (j == k + 1) {
          next_diagonal[k] = skip ? head : -square * inverse;
          lines_[j % 2].Write(column);
        }
      }
      team.Sync();
    }
  }

  // Solves for the right-hand sides, and for the inverse of R, whose column j goes in row j.
  // Returns whether R surely has full rank.
  template <class Team>
  __device__ bool Solve(Team& team, Vec<R> diagonal, double rcond) const {
    const int n = r_.rows;
    Complex<R> squares(0);  // Of R, and of its inverse.
    team.Each(0, n, [&](int k) {
      const R inverse = 1 / diagonal[k];
      squares = squares + Complex<R>(Square(diagonal[k]), Square(inverse));
      r_(k, k) = inverse;
    });
    team.Sync();
    const int j = team.lane + 1;
    const bool inverts = j < n;
    const Vec<T> x = inverts ? r_.Row(j) : r_.Col(j);
    const int end = min(j + 1, n);
    // All threads are at one row, so that they read R together.
#pragma unroll 1
    for (int i = n - 1; i >= 0; --i) {
      if (i >= j || j >= r_.cols) continue;
      const T rest =
          (inverts ? T(0) : x[i]) - Dot(r_.Row(i).From(i + 1), x.From(i + 1), end - i - 1);
      const T entry = x[i] = rest * Re(r_(i, i));
      if (inverts) squares = squares + Complex<R>(Square(r_(i, j)), Square(entry));
    }
    squares = team.Join(squares, Plus());
    return SurelyHasFullRank<T>(squares.re, squares.im, n, rcond);
  }

  Vec<Line> lines_;
  Vec<R> diagonals_;  // Of R, before and after a slab.
  Mat<T> r_;
};

}  // namespace

template <class T>
bool TryLstsq(Context& context, const LstsqArgs<T>& args) {
  constexpr int kShortSlab = sizeof(T) < 16 ? 16 : 8;
  using Short = Lstsq<T, kShortSlab>;
  using Long = Lstsq<T, 2 * kShortSlab>;
  const Stack<T>& a = args.a;
  const int64_t threads = a.cols + args.rhs.cols - 1;
  if (!SuitsSlabs(args) || threads > kMostTeamWarps * kWarp) return false;
  if (threads > kWarp) return LaunchBlocks<Long>(context, args, a.count, threads);
  const int lanes = LanesFor(threads, 1);
  return a.rows <= kShortSlab ? LaunchLanes<Short>(context, args, a.count, lanes)
                              : LaunchLanes<Long>(context, args, a.count, lanes);
}

LINALGD_INSTANTIATE_KERNEL(TryLstsq, LstsqArgs);

}  // namespace linalgd::cuda
