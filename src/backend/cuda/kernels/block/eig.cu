// The nonsymmetric eigenproblem, in the steps of LAPACK's geev: balance, reduce to Hessenberg form,
// iterate to a Schur form, and substitute for the vectors.
#include "backend/cuda/kernels/block/team/eigenvectors.cuh"
#include "backend/cuda/kernels/block/team/francis.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "backend/routines/primitives.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Eig {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  // A block spends most of its time waiting for the one warp that chases the bulge. So its Z lies
  // in device memory, and twice as many blocks share a multiprocessor.
  struct Args : EigArgs<T> {
    Stack<T> z;
  };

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
    room.Place(schur_.z, args.vectors && !room.of_block ? n : 0, n);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    if constexpr (Team::kBlock) schur_.z = ViewOf(args.z, team.b);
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
    if (z.rows > 0) Fill(team, z, [](int i, int j) { return i == j ? 1 : 0; });
#pragma unroll 1
    for (int k = 0; k < h.rows - 2; ++k) {
      const Vec<T> v = h.Col(k).From(k + 1);
      const int length = h.rows - k - 1;
      const Reflector<T> reflector = MakeReflector(team, v, length);
      Reflect(team, v, Conj(reflector.tau), h.From(k + 1, k + 1));
      Reflect<true>(team, v, reflector.tau, h.From(0, k + 1).Transposed());
      if (z.rows > 0) Reflect<true>(team, v, reflector.tau, z.From(1, k + 1).Transposed());
      team.Each(0, length, [&](int i) { v[i] = T(i == 0 ? reflector.beta : 0); });
    }
    team.Sync();
  }

  Balance balance_;
  Schur<T> schur_;
  Vec<BulgeStep<T>> steps_;
};

}  // namespace

template <class T>
bool TryEig(Context& context, const EigArgs<T>& args) {
  const int64_t n = args.a.rows;
  const int rows_per_lane = sizeof(T) == sizeof(float) && n <= 8 ? 4 : 2;
  const int64_t count = args.info.count;
  if (n <= kWarp && LaunchLanes<Eig<T>>(context, {args, {}}, count, LanesFor(n, rows_per_lane)))
    return true;
  if (n * n * int64_t{sizeof(T)} > context.shared_bytes()) return false;
  Device device(context);
  const Stack<T> z = args.vectors ? routines::NewStack<T>(device, count, n, n) : Stack<T>();
  return LaunchBlocks<Eig<T>>(context, {args, z}, count, sizeof(T) == sizeof(float) ? n : 2 * n);
}

LINALGD_INSTANTIATE_KERNEL(TryEig, EigArgs);

}  // namespace linalgd::cuda
