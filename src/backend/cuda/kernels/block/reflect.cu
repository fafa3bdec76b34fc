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
  using Job = ReflectJob<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    room.Place(v_, job.out.rows);
    room.Place(c_, job.out.rows, job.out.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const Mat<T> h = ViewOf(job.h, team.b);
    bool finite = true;
    if (job.c) {
      finite = std::isfinite(Load(team, ViewOf(job.c, team.b), c_));
    } else {
      Fill(team, c_, [](int i, int j) { return i == j ? 1 : 0; });
    }
    const auto screened = [&](T entry) {
      finite &= IsFinite(entry);
      return job.conjugate ? Conj(entry) : entry;
    };
    const int count = static_cast<int>(job.tau.rows);
#pragma unroll 1
    for (int step = 0; step < count; ++step) {
      const int k = job.adjoint ? step : count - 1 - step;
      const T tau = screened(job.tau(team.b, k));
      const Vec<T> column = h.Col(k).From(k);
      MoveLines<4>(
          team, c_.rows - k, 1, [&](int i, int) { return i == 0 ? T(1) : column[i]; },
          [&](int i, int, T entry) { v_[i] = screened(entry); });
      team.Sync();
      Reflect(team, v_, job.adjoint ? Conj(tau) : tau, c_.From(k, job.c ? 0 : k));
    }
    const bool failed = team.Any(!finite) && job.info;
    StoreInfo(team, job.info, failed ? kInfoNotFinite : 0);
    Store(team, job.out, failed, [&](int i, int j) { return c_(i, j); });
  }

 private:
  Vec<T> v_;
  Mat<T> c_;
};

}  // namespace

template <class T>
bool TryReflect(Context& context, const ReflectJob<T>& job) {
  const Stack<T>& out = job.out;
  return HasShortSteps(job.h) && HasShortSteps(out) &&
         LaunchForReflectors<Reflections<T>, T>(context, job, out.count, out.rows, out.cols);
}

LINALGD_INSTANTIATE_KERNEL(TryReflect, ReflectJob);

}  // namespace linalgd::cuda
