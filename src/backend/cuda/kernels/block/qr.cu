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
  using Args = QrArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t steps = std::min(args.a.rows, args.a.cols);
    room.Place(tau_, steps);
    room.Place(diagonal_, steps);
    room.Place(all_, args.a.rows, std::max(args.a.cols, args.q ? args.q.cols : 0));
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const Mat<T> a = all_.Block(0, 0, all_.rows, static_cast<int>(args.a.cols));
    const bool failed = !std::isfinite(Load(team, ViewOf(args.a, team.b), a)) && args.info;
    const int steps = min(a.rows, a.cols);
#pragma unroll 1
    for (int k = 0; k < steps; ++k) EliminateColumn(team, a, k, tau_, diagonal_);

    StoreInfo(team, args.info, failed ? kInfoNotFinite : 0);
    const bool compact = static_cast<bool>(args.h);
    Store(team, compact ? args.h : args.r, failed, [&](int i, int j) {
      return i == j ? T(diagonal_[i]) : (i < j || compact ? a(i, j) : T(0));
    });
    if (compact) Store(team, args.tau, failed, [&](int k, int) { return tau_[k]; });
    if (!args.q) return;
    team.Sync();
    const Mat<T> q = all_.Block(0, 0, all_.rows, static_cast<int>(args.q.cols));
    FormQ(team, q, tau_, steps);
    Store(team, args.q, failed, [&](int i, int j) { return q(i, j); });
  }

 private:
  Vec<T> tau_;
  Vec<Real<T>> diagonal_;
  Mat<T> all_;
};

}  // namespace

template <class T>
bool TryQr(Context& context, const QrArgs<T>& args) {
  const Stack<T>& a = args.a;
  return HasShortSteps(a) && LaunchForReflectors<Qr<T>, T>(context, args, a.count, a.rows, a.cols);
}

template <class T>
bool TryQrOfAnySize(Context& context, const QrArgs<T>& args) {
  return HasShortSteps(args.a) &&
         LaunchBlocks<Qr<T>, Placing::kSpill>(context, args, args.a.count, kMostTeamWarps * kWarp);
}

LINALGD_INSTANTIATE_KERNEL(TryQr, QrArgs);
LINALGD_INSTANTIATE_KERNEL(TryQrOfAnySize, QrArgs);

}  // namespace linalgd::cuda
