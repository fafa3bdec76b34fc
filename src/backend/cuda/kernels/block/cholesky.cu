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
  using Args = CholeskyArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(roots_, args.a.cols);
    room.Place(l_, args.a.rows, args.a.cols);
  }

  // The matrix is in the lower triangle.
  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const auto largest =
        Load(team, ViewOf(args.a, team.b), l_, Pattern::Triangle(false, Pattern::kReal));
    const bool whole = !args.panel.is_panel;
    const int info =
        whole && !std::isfinite(largest) ? kInfoNotFinite : FactorCholesky(team, l_, roots_);
    Store(team, args.out, whole && info != 0,
          [&](int i, int j) { return i < j ? T(0) : l_(i, j); });
    StorePanelInfo(team, args.info, args.panel, info);
  }

 private:
  Vec<Real<T>> roots_;
  Mat<T> l_;
};

}  // namespace

template <class T>
bool TryCholesky(Context& context, const CholeskyArgs<T>& args) {
  CholeskyArgs<T> lower = args;
  // The transpose of an upper triangle is the lower one of conj(A), whose factor is U^T.
  if (args.upper) {
    lower.a = args.a.Transposed();
    lower.out = args.out.Transposed();
    lower.upper = false;
  }
  return TryStripCholesky(context, lower) ||
         LaunchBlocks<Cholesky<T>>(context, lower, args.info.count,
                                   ThreadsForProducts<T>(args.a.rows));
}

LINALGD_INSTANTIATE_KERNEL(TryCholesky, CholeskyArgs);

}  // namespace linalgd::cuda
