// Applies reflectors to a matrix in shared memory. They are fetched one at a time, so there may be
// any number.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Reflections {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = ReflectArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(v_, args.out.rows);
    room.Place(c_, args.out.rows, args.out.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const Mat<T> h = ViewOf(args.h, team.b);
    bool finite = true;
    if (args.c) {
      finite = std::isfinite(Load(team, ViewOf(args.c, team.b), c_));
    } else {
      Fill(team, c_, [](int i, int j) { return i == j ? 1 : 0; });
    }
    const auto screened = [&](T entry) {
      finite &= IsFinite(entry);
      return args.conjugate ? Conj(entry) : entry;
    };
    const int count = static_cast<int>(args.tau.rows);
#pragma unroll 1
    for (int step = 0; step < count; ++step) {
      const int k = args.adjoint ? step : count - 1 - step;
      const T tau = screened(args.tau(team.b, k));
      const Vec<T> column = h.Col(k).From(k);
      MoveLines<4>(
          team, c_.rows - k, 1, [&](int i, int) { return i == 0 ? T(1) : column[i]; },
          [&](int i, int, T entry) { v_[i] = screened(entry); });
      team.Sync();
      Reflect(team, v_, args.adjoint ? Conj(tau) : tau, c_.From(k, args.c ? 0 : k));
    }
    const bool failed = team.Any(!finite) && args.info;
    StoreInfo(team, args.info, failed ? kInfoNotFinite : 0);
    Store(team, args.out, failed, [&](int i, int j) { return c_(i, j); });
  }

 private:
  Vec<T> v_;
  Mat<T> c_;
};

}  // namespace

template <class T>
bool TryReflect(Context& context, const ReflectArgs<T>& args) {
  const Stack<T>& out = args.out;
  return HasShortSteps(args.h) && HasShortSteps(out) &&
         LaunchForReflectors<Reflections<T>, T>(context, args, out.count, out.rows, out.cols);
}

LINALGD_INSTANTIATE_KERNEL(TryReflect, ReflectArgs);

}  // namespace linalgd::cuda
