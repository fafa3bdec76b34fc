// The nonsymmetric eigenproblem, in the steps of LAPACK's geev: balance, reduce to Hessenberg form,
// iterate to a Schur form, and substitute for the vectors.
#include "backend/cuda/kernels/block/team/balance.cuh"
#include "backend/cuda/kernels/block/team/francis.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/block/team/schur.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Eig {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = EigArgs<T>;
  using R = Real<T>;
  using C = Complex<R>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t n = args.a.rows;
    room.Place(balance_.origin, n);
    room.Place(balance_.exponents, n);
    room.Place(schur_.closes, n);
    room.Place(schur_.values, n);
    room.Place(schur_.diagonal, n);
    room.Place(schur_.below, n);
    room.Place(chase_.steps, room.of_block ? n : 0);
    room.Place(schur_.t, n, n);
    room.Place(chase_.window, ChaseRoom<T>::kWindow, schur_.t.spilled ? ChaseRoom<T>::kWindow : 0);
    room.Place(schur_.z, args.vectors ? n : 0, n);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const Mat<T> h = schur_.t;
    R largest = Load(team, ViewOf(args.a, team.b), h);
    int info = std::isfinite(largest) ? 0 : kInfoNotFinite;
    // Entries that balancing will raise must not be lost first, so this lowers as little as it can.
    const int size = ExponentOf(largest);
    int exponent = size < 0 ? NormalizingExponent(largest) : min(kBalanceRange<R> - size, 0);
    Rescale(team, h, exponent, info != 0);
    balance_.Apply(team, h);
    largest = LargestOf(team, h);
    // Nor is it lowered now, since small eigenvalues can be right beside a huge one.
    const int further = max(NormalizingExponent(largest), 0);
    Rescale(team, h, further, false);
    exponent += further;

    ReduceToHessenberg(team);
    Francis<T> francis(h, schur_.z, chase_, Unscaled(largest, -further));
    if (!francis.Iterate(team, args.sweep_limit.sweeps, schur_.closes))
      info = args.sweep_limit.GiveUp();
    schur_.FindValues(team);
    StoreInfo(team, args.info, info);
    Store(team, args.values, info != 0,
          [&](int i, int) { return Unscaled(schur_.values[i], exponent); });
    if (!args.vectors) return;

    schur_.FindVectors(team);
    team.Each(0, h.cols, [&](int j) {
      if (schur_.closes[j] == 0) Normalize(j);
    });
    team.Sync();
    if (!team.live) return;
    const Mat<C> out = ViewOf(args.vectors, team.b);
    Move(
        team, out, [&](int i, int j) { return info == 0 ? Entry(i, j) : Blank<C>(); },
        [&](int i, int j, C entry) { out(balance_.origin[i], j) = entry; });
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

  __device__ C Entry(int i, int j) const {
    const Mat<T>& z = schur_.z;
    if constexpr (!kIsComplex<T>) {
      if (schur_.opens(j)) return {z(i, j), z(i, j + 1)};
      if (schur_.closes[j] != 0) return {z(i, j - 1), -z(i, j)};
    }
    return z(i, j);
  }

  // Undoes the balancing's factors, and gives a vector length 1 and a real largest entry.
  __device__ void Normalize(int j) const {
    const Mat<T>& z = schur_.z;
    const bool pair = schur_.opens(j);
    const auto entry = [&](int i) { return Unscaled(Entry(i, j), -balance_.exponents[i]); };
    R size = 0;
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) size = std::fmax(size, LargerPart(entry(i)));
    const R inverse = 1 / size;
    // Kahan's sum, since the rounding errors of many equal terms all go one way.
    R total = 0;
    R lost = 0;
    R most = -1;
    int place = 0;
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) {
      const R square = Square(entry(i) * inverse);
      const R term = square + lost;
      const R next = total + term;
      lost = term - (next - total);
      total = next;
      if (square > most) place = i;
      most = std::fmax(most, square);
    }
    C factor(1 / std::sqrt(total));
    if (kIsComplex<T> || pair) factor = Conj(entry(place) * inverse) / std::sqrt(most * total);
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) {
      C scaled = entry(i) * inverse * factor;
      if (i == place) scaled.im = 0;
      z(i, j) = Convert<T>(scaled);
      if (pair) z(i, j + 1) = scaled.im;
    }
  }

  Balance balance_;
  Schur<T> schur_;
  ChaseRoom<T> chase_;
};

}  // namespace

template <class T>
bool TryEig(Context& context, const EigArgs<T>& args) {
  constexpr int kRowsPerLane = 2;
  // Beyond this, one block takes too long.
  constexpr int64_t kLargestOrder = 768;
  const int64_t n = args.a.rows;
  if (n > kLargestOrder) return false;
  if (n <= kWarp &&
      LaunchLanes<Eig<T>>(context, args, args.info.count, LanesFor(n, kRowsPerLane))) {
    return true;
  }
  return LaunchBlocks<Eig<T>, Placing::kSpill>(context, args, args.info.count, 2 * n);
}

LINALGD_INSTANTIATE_KERNEL(TryEig, EigArgs);

}  // namespace linalgd::cuda
