// The nonsymmetric eigenproblem, in the steps of LAPACK's geev: balance, reduce to Hessenberg form,
// iterate to a Schur form, and substitute for the vectors.
#include "backend/cuda/kernels/block/team/eigenvectors.cuh"
#include "backend/cuda/kernels/block/team/francis.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/spectral.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Eig {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = EigArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t n = args.a.rows;
    room.Place(balance_.origin, n);
    room.Place(balance_.exponents, n);
    room.Place(schur_.closes, n);
    room.Place(schur_.values, n);
    room.Place(schur_.diagonal, n);
    room.Place(schur_.below, n);
    room.Place(steps_, room.of_block ? n : 0);
    room.Place(schur_.t, n, n);
    room.Place(schur_.z, args.vectors ? n : 0, n);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    Loaded<Real<T>> loaded = balance_.Load(team, ViewOf(args.a, team.b), schur_.t);
    ReduceToHessenberg(team);
    Francis<T> francis(schur_.t, schur_.z, steps_, loaded.largest);
    if (!francis.Iterate(team, args.sweep_limit.sweeps, schur_.closes))
      loaded.info = args.sweep_limit.GiveUp();
    schur_.FindValues(team);
    StoreInfo(team, args.info, loaded.info);
    Store(team, args.values, loaded.info != 0,
          [&](int i, int) { return Unscaled(schur_.values[i], loaded.exponent); });
    if (!args.vectors) return;
    schur_.FindVectors(team);
    Eigenvectors<T>{schur_, balance_}.Store(team, args.vectors, loaded.info != 0);
  }

 private:
  template <class Team>
  __device__ void ReduceToHessenberg(Team& team) const {
    const Mat<T> h = schur_.t;
    const Mat<T> z = schur_.z;
    const Vec<T> tau = schur_.diagonal;
#pragma unroll 1
    for (int k = 0; k < h.rows - 1; ++k) {
      const Vec<T> v = h.Col(k).From(k + 1);
      const int length = h.rows - k - 1;
      const Reflector<T> reflector = MakeReflector(team, v, length);
      Reflect(team, v, Conj(reflector.tau), h.From(k + 1, k + 1));
      Reflect<true>(team, v, reflector.tau, h.From(0, k + 1).Transposed());
      if (team.leads()) tau[k] = reflector.tau;
      team.Each(0, length, [&](int i) {
        if (z.rows > 0) z(k + 1 + i, k + 1) = v[i];
        v[i] = T(i == 0 ? reflector.beta : 0);
      });
    }
    team.Sync();
    if (z.rows > 0) FormBorderedQ(team, z, tau);
  }

  Balance balance_;
  Schur<T> schur_;
  Vec<BulgeStep<T>> steps_;
};

}  // namespace

template <class T>
bool TryEig(Context& context, const EigArgs<T>& args) {
  constexpr int kRowsPerLane = 2;
  const int64_t n = args.a.rows;
  if (n <= kWarp &&
      LaunchLanes<Eig<T>>(context, args, args.info.count, LanesFor(n, kRowsPerLane))) {
    return true;
  }
  return LaunchBlocks<Eig<T>>(context, args, args.info.count, 2 * n);
}

LINALGD_INSTANTIATE_KERNEL(TryEig, EigArgs);

}  // namespace linalgd::cuda
