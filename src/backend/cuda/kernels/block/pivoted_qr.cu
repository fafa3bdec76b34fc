// QR in which each step takes the longest column that is left. A column's length is summed anew as
// a reflector passes through it, so a step goes over the matrix once.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/pivoted.h"

namespace linalgd::cuda {
namespace {

template <class T>
class PivotedQr {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = PivotedQrArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(squares_, args.a.cols);
    room.Place(order_, args.a.cols);
    room.Place(diagonal_, args.tau.rows);
    room.Place(a_, args.a.rows, args.a.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    team.Each(0, a_.cols, [&](int j) { order_[j] = j; });
    Load(team, ViewOf(args.a, team.b), a_);
    SumSquares(team);
#pragma unroll 1
    for (int k = 0; k < args.tau.rows; ++k) {
      BringLongestForward(team, k);
      const Reflector<T> reflector = MakeReflector(team, a_.Col(k).From(k), a_.rows - k);
      if (team.leads()) {
        args.tau(team.b, k) = reflector.tau;
        diagonal_[k] = reflector.beta;
      }
      ReflectTheRest(team, k, Conj(reflector.tau));
    }
    Store(team, args.a, false, [&](int i, int j) { return i == j ? T(diagonal_[i]) : a_(i, j); });
    team.Each(0, a_.cols, [&](int j) { args.order(team.b, j) = order_[j]; });
  }

 private:
  // Each of these three syncs.
  template <class Team>
  __device__ void SumSquares(const Team& team) const {
    team.EachLine(a_.cols, a_.rows, a_.spilled, [&](int j, Portion portion) {
      Vec<T> column = portion.Of(a_.Col(j));
      double sum = 0;
#pragma unroll 4
      for (int i = 0; i < portion.count; ++i) sum += SquaredAbs(column.Next());
      sum = portion.Total(sum);
      if (portion.leads) squares_[j] = sum;
    });
    team.Sync();
  }

  template <class Team>
  __device__ void BringLongestForward(Team& team, int k) const {
    Candidate<double> own{-1, k};
    team.Each(k, a_.cols, [&](int j) { own = Larger()(own, Candidate<double>{squares_[j], j}); });
    const int longest = team.BestRow(own);
    team.Each(0, a_.rows, [&](int i) { Swap(a_(i, k), a_(i, longest)); });
    if (team.leads()) Swap(order_[k], order_[longest]);
    team.Sync();
  }

  // Row k becomes one of R, and no longer counts towards the lengths.
  template <class Team>
  __device__ void ReflectTheRest(const Team& team, int k, T tau) const {
    const Mat<T> rest = a_.From(k + 1, k + 1);
    team.EachLine(rest.cols, rest.rows, a_.spilled, [&](int j, Portion portion) {
      const Vec<T> v = portion.Of(a_.Col(k).From(k + 1));
      const Vec<T> column = portion.Of(rest.Col(j));
      const T head = portion.leads ? a_(k, k + 1 + j) : T(0);
      const T factor = tau * portion.Total(LongDot<Team, true>(v, column, portion.count) + head);
      double sum = 0;
      Update(
          column, portion.count,
          [&](T entry, T of_v) {
            entry = MinusProduct(entry, of_v, factor);
            sum += SquaredAbs(entry);
            return entry;
          },
          v);
      sum = portion.Total(sum);
      if (!portion.leads) return;
      a_(k, k + 1 + j) = head - factor;
      squares_[k + 1 + j] = sum;
    });
    team.Sync();
  }

  Vec<double> squares_;
  Vec<int> order_;
  Vec<Real<T>> diagonal_;
  Mat<T> a_;
};

}  // namespace

template <class T>
bool TryPivotedQr(Context& context, const PivotedQrArgs<T>& args) {
  const Stack<T>& a = args.a;
  // A warp takes the smallest matrices, and each further thread about this many entries.
  constexpr int64_t kEntriesPerThread = 64;
  return HasShortSteps(a) && LaunchBlocks<PivotedQr<T>, Placing::kSpill>(
                                 context, args, a.count, a.rows * a.cols / kEntriesPerThread);
}

LINALGD_INSTANTIATE_KERNEL(TryPivotedQr, PivotedQrArgs);

}  // namespace linalgd::cuda
