// Householder QR. Q is formed in the matrix's place.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/orthogonal.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Qr {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Job = QrJob<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    const int64_t steps = std::min(job.a.rows, job.a.cols);
    room.Place(tau_, steps);
    room.Place(diagonal_, steps);
    room.Place(all_, job.a.rows, std::max(job.a.cols, job.q ? job.q.cols : 0));
  }

  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const Mat<T> a = all_.Block(0, 0, all_.rows, static_cast<int>(job.a.cols));
    const bool failed = !std::isfinite(Load(team, ViewOf(job.a, team.b), a)) && job.info;
    const int steps = min(a.rows, a.cols);
#pragma unroll 1
    for (int k = 0; k < steps; ++k) EliminateColumn(team, a, k, tau_, diagonal_);

    StoreInfo(team, job.info, failed ? kInfoNotFinite : 0);
    const bool compact = static_cast<bool>(job.h);
    Store(team, compact ? job.h : job.r, failed, [&](int i, int j) {
      return i == j ? T(diagonal_[i]) : (i < j || compact ? a(i, j) : T(0));
    });
    if (compact) Store(team, job.tau, failed, [&](int k, int) { return tau_[k]; });
    if (!job.q) return;
    team.Sync();
    const Mat<T> q = all_.Block(0, 0, all_.rows, static_cast<int>(job.q.cols));
    FormQ(team, q, tau_, steps);
    Store(team, job.q, failed, [&](int i, int j) { return q(i, j); });
  }

 private:
  Vec<T> tau_;
  Vec<Real<T>> diagonal_;
  Mat<T> all_;
};

}  // namespace

template <class T>
bool TryQr(Context& context, const QrJob<T>& job) {
  const Stack<T>& a = job.a;
  return HasShortSteps(a) && LaunchForReflectors<Qr<T>, T>(context, job, a.count, a.rows, a.cols);
}

template <class T>
bool TryQrOfAnySize(Context& context, const QrJob<T>& job) {
  return HasShortSteps(job.a) &&
         LaunchBlocks<Qr<T>, Placing::kSpill>(context, job, job.a.count, kMostTeamWarps * kWarp);
}

LINALGD_INSTANTIATE_KERNEL(TryQr, QrJob);
LINALGD_INSTANTIATE_KERNEL(TryQrOfAnySize, QrJob);

}  // namespace linalgd::cuda
