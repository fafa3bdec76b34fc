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
  struct Job {
    Stack<T> a;
    Stack<T> x;
    bool upper;
    bool unit;
    bool conjugate;
    int64_t strip;
    int64_t strips;
  };

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    room.Place(a_, job.a.rows, job.a.rows);
    room.Place(x_, job.a.rows, job.strip);
  }

  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const int64_t b = team.b / job.strips;
    const int64_t left = team.b % job.strips * job.strip;
    Stack<T> strip = job.x;
    strip.data += left * strip.col_step;
    strip.cols = std::min(job.strip, job.x.cols - left);
    const Mat<T> given = ViewOf(strip, b);
    const Mat<T> x = x_.Block(0, 0, given.rows, given.cols);
    Load(team, ViewOf(job.a, b), a_, Part::Triangle(job.upper), job.conjugate);
    Load(team, given, x);
    SolveLower(team, job.upper ? a_.Reversed() : a_, job.upper ? x.RowsReversed() : x, job.unit);
    if (team.live) Fill(team, given, [&](int i, int j) { return x(i, j); });
  }

 private:
  Mat<T> a_;
  Mat<T> x_;
};

}  // namespace

template <class T>
bool TryTrsm(Context& context, const TrsmJob<T>& job) {
  const Triangle& triangle = job.triangle;
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool transposed = (triangle.trans != Transpose::kNo) != triangle.right;
  const Stack<T> x = triangle.right ? job.x.Transposed() : job.x;
  const int64_t n = x.rows;
  if (n > kLargestSmallOrder || !HasShortSteps(x) || !HasShortSteps(job.a)) return false;
  const int64_t strip = std::min<int64_t>(x.cols, kWarp);
  const typename Trsm<T>::Job oriented{
      transposed ? job.a.Transposed() : job.a, x,     triangle.upper != transposed, triangle.unit,
      triangle.trans == Transpose::kConjugate, strip, CeilDiv(x.cols, strip)};
  const int64_t teams = x.count * oriented.strips;
  return LaunchLanes<Trsm<T>>(context, oriented, teams, LanesFor(std::max(n, strip), 1));
}

LINALGD_INSTANTIATE_KERNEL(TryTrsm, TrsmJob);

}  // namespace linalgd::cuda
