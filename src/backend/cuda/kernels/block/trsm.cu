// Substitution for many right-hand sides. Some lanes take a small triangle and one strip of them.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/direct.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Trsm {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  // With the triangle on the left, and not transposed.
  struct Args {
    Stack<T> a;
    Stack<T> x;
    bool upper;
    bool unit;
    bool conjugate;
    int64_t strip;
    int64_t strips;
  };

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(a_, args.a.rows, args.a.rows);
    room.Place(x_, args.a.rows, args.strip);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const int64_t b = team.b / args.strips;
    const int64_t left = team.b % args.strips * args.strip;
    Stack<T> strip = args.x;
    strip.data += left * strip.col_step;
    strip.cols = std::min(args.strip, args.x.cols - left);
    const Mat<T> given = ViewOf(strip, b);
    const Mat<T> x = x_.Block(0, 0, given.rows, given.cols);
    Load(team, ViewOf(args.a, b), a_, Pattern::Triangle(args.upper), args.conjugate);
    Load(team, given, x);
    SolveLower(team, args.upper ? a_.Reversed() : a_, args.upper ? x.RowsReversed() : x, args.unit);
    if (team.live) Fill(team, given, [&](int i, int j) { return x(i, j); });
  }

 private:
  Mat<T> a_;
  Mat<T> x_;
};

}  // namespace

template <class T>
bool TryTrsm(Context& context, const TrsmArgs<T>& args) {
  const Triangle& triangle = args.triangle;
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool transposed = (triangle.trans != Transpose::kNo) != triangle.right;
  const Stack<T> x = triangle.right ? args.x.Transposed() : args.x;
  const int64_t n = x.rows;
  if (n > kLargestSmallOrder || !HasShortSteps(x) || !HasShortSteps(args.a)) return false;
  const int64_t strip = std::min<int64_t>(x.cols, kWarp);
  const typename Trsm<T>::Args oriented{
      transposed ? args.a.Transposed() : args.a, x,     triangle.upper != transposed, triangle.unit,
      triangle.trans == Transpose::kConjugate,   strip, CeilDiv(x.cols, strip)};
  const int64_t teams = x.count * oriented.strips;
  return LaunchLanes<Trsm<T>>(context, oriented, teams, LanesFor(std::max(n, strip), 1));
}

LINALGD_INSTANTIATE_KERNEL(TryTrsm, TrsmArgs);

}  // namespace linalgd::cuda
