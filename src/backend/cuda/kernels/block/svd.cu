// The SVD after Golub and Kahan: reflectors from both sides make the matrix real and bidiagonal,
// and the QR iteration rotates their products into the singular vectors. U takes the matrix's
// place.
#include "backend/cuda/kernels/block/team/band.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Svd {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = SvdArgs<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t n = args.a.cols;
    band_.Place(room, n);
    room.Place(left_tau_, n);
    room.Place(right_tau_, n);
    room.Place(u_, args.a.rows, args.u ? args.u.cols : n);
    room.Place(w_, n, args.u ? n : 0);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const int n = w_.rows;
    const Mat<T> a = u_.Block(0, 0, u_.rows, n);
    const R largest = Load(team, ViewOf(args.a, team.b), a);
    int info = std::isfinite(largest) ? 0 : kInfoNotFinite;
    const int exponent = NormalizingExponent(largest);
    Rescale(team, a, exponent, info != 0);

    // A row is cleared as a column of the transpose, so the product of those reflectors is the
    // transpose of V^H, with no conjugation.
    const Mat<T> across = a.From(0, 1).Transposed();
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      EliminateColumn(team, a, k, left_tau_, band_.d);
      if (k < n - 1) EliminateColumn(team, across, k, right_tau_, band_.e);
    }
    if (args.u) {
      team.Each(0, n - 1, [&](int i) {
        Update(w_.Row(i + 1).From(1), i + 1, [](T, T entry) { return entry; }, across.Row(i));
      });
      team.Sync();
      FormBorderedQ(team, w_, right_tau_);
      FormQ(team, u_, left_tau_, n);
    }
    const R size = Unscaled(largest, -exponent);
    if (!band_.Iterate(team, size, args.sweep_limit.sweeps, w_.Block(0, 0, w_.cols, n),
                       u_.Block(0, 0, args.u ? u_.rows : 0, n))) {
      info = args.sweep_limit.GiveUp();
    }
    band_.Sort(team, [](R value) { return -std::abs(value); });

    const Vec<int> order = band_.order;
    StoreInfo(team, args.info, info);
    Store(team, args.s, info != 0,
          [&](int i, int) { return Unscaled(std::abs(band_.d[order[i]]), exponent); });
    if (!args.u) return;
    Store(team, args.u, info != 0, [&](int i, int j) { return u_(i, j < n ? order[j] : j); });
    Store(team, args.vh, info != 0, [&](int i, int j) {
      const int k = order[i];
      return band_.d[k] < 0 ? -w_(j, k) : w_(j, k);
    });
  }

 private:
  Band<R, true> band_;
  Vec<T> left_tau_;
  Vec<T> right_tau_;
  Mat<T> u_;
  Mat<T> w_;
};

}  // namespace

template <class T>
bool TrySvd(Context& context, const SvdArgs<T>& args) {
  const int64_t m = args.a.rows;
  const int rows_per_lane = sizeof(T) == sizeof(float) && m <= 4 ? 4 : 2;
  if (args.a.cols >= kFirstStagedOrder) return false;
  if (m <= kWarp &&
      LaunchLanes<Svd<T>>(context, args, args.info.count, LanesFor(m, rows_per_lane))) {
    return true;
  }
  return LaunchBlocks<Svd<T>>(context, args, args.info.count,
                              kWarp + (m <= 2 * kWarp ? m : m + args.a.cols));
}

LINALGD_INSTANTIATE_KERNEL(TrySvd, SvdArgs);

}  // namespace linalgd::cuda
