// Cholesky factors in a block's shared memory, for what is too short or too tall for strips.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/direct.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Cholesky {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Job = CholeskyJob<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Job& job) {
    room.Place(roots_, job.a.cols);
    room.Place(l_, job.a.rows, job.a.cols);
  }

  // The job has the lower triangle.
  template <class Team>
  __device__ void Run(Team& team, const Job& job) {
    const auto largest = Load(team, ViewOf(job.a, team.b), l_, Part::Triangle(false, Part::kReal));
    const bool whole = !job.panel.is_panel;
    const int info =
        whole && !std::isfinite(largest) ? kInfoNotFinite : FactorCholesky(team, l_, roots_);
    Store(team, job.out, whole && info != 0, [&](int i, int j) { return i < j ? T(0) : l_(i, j); });
    StorePanelInfo(team, job.info, job.panel, info);
  }

 private:
  Vec<Real<T>> roots_;
  Mat<T> l_;
};

}  // namespace

template <class T>
bool TryCholesky(Context& context, const CholeskyJob<T>& job) {
  CholeskyJob<T> lower = job;
  // The transpose of an upper triangle is the lower one of conj(A), whose factor is U^T.
  if (job.upper) {
    lower.a = job.a.Transposed();
    lower.out = job.out.Transposed();
    lower.upper = false;
  }
  return TryStripCholesky(context, lower) ||
         LaunchBlocks<Cholesky<T>>(context, lower, job.info.count,
                                   ThreadsForProducts<T>(job.a.rows));
}

LINALGD_INSTANTIATE_KERNEL(TryCholesky, CholeskyJob);

}  // namespace linalgd::cuda
