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
  using Job = SvdJob<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    const int64_t n = job.a.cols;
    band_.Place(room, n);
    room.Place(left_tau_, n);
    room.Place(right_tau_, n);
    room.Place(u_, job.a.rows, job.u ? job.u.cols : n);
    room.Place(w_, n, job.u ? n : 0);
  }

  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const int n = w_.rows;
    const Mat<T> a = u_.Block(0, 0, u_.rows, n);
    const R largest = Load(team, ViewOf(job.a, team.b), a);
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
    if (job.u) {
      team.Each(0, n - 1, [&](int i) {
        Update(w_.Row(i + 1).From(1), i + 1, [](T, T entry) { return entry; }, across.Row(i));
      });
      team.Sync();
      FormBorderedQ(team, w_, right_tau_);
      FormQ(team, u_, left_tau_, n);
    }
    const R size = Unscaled(largest, -exponent);
    if (!band_.Iterate(team, size, job.patience.sweeps, w_.Block(0, 0, w_.cols, n),
                       u_.Block(0, 0, job.u ? u_.rows : 0, n))) {
      info = job.patience.GiveUp();
    }
    band_.Sort(team, [](R value) { return -std::abs(value); });

    const Vec<int> order = band_.order;
    StoreInfo(team, job.info, info);
    Store(team, job.s, info != 0,
          [&](int i, int) { return Unscaled(std::abs(band_.d[order[i]]), exponent); });
    if (!job.u) return;
    Store(team, job.u, info != 0, [&](int i, int j) { return u_(i, j < n ? order[j] : j); });
    Store(team, job.vh, info != 0, [&](int i, int j) {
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
bool TrySvd(Context& context, const SvdJob<T>& job) {
  constexpr int kRowsPerLane = 2;
  const int64_t m = job.a.rows;
  if (job.a.cols >= kFirstStagedOrder) return false;
  if (m <= kWarp && LaunchLanes<Svd<T>>(context, job, job.info.count, LanesFor(m, kRowsPerLane))) {
    return true;
  }
  return LaunchBlocks<Svd<T>>(context, job, job.info.count,
                              kWarp + (m <= 2 * kWarp ? m : m + job.a.cols));
}

LINALGD_INSTANTIATE_KERNEL(TrySvd, SvdJob);

}  // namespace linalgd::cuda
