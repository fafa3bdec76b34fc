// The Hermitian eigenproblem: reflectors make the matrix real and tridiagonal, and the QR iteration
// rotates their product into the eigenvectors, which take the matrix's place.
#include "backend/cuda/kernels/block/team/band.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Eigh {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = EighArgs<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t n = args.a.rows;
    band_.Place(room, n);
    room.Place(tau_, n);
    // Column 0 is a spare: first for work, and then for the border of the reflectors' product.
    room.Place(both_, n, n + 1);
    room.Place(l_, n, args.b ? n : 0);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const int n = both_.rows;
    const Mat<T> a = both_.From(0, 1);
    R largest = Load(team, ViewOf(args.a, team.b), a, Pattern::Hermitian(args.upper));
    int info = std::isfinite(largest) ? 0 : kInfoNotFinite;
    if (args.b) {
      const int verdict = ReduceToStandard(team, args, a);
      largest = LargestOf(team, a);
      if (info == 0) info = verdict == 0 && !std::isfinite(largest) ? kInfoDoubtful : verdict;
    }
    const int exponent = NormalizingExponent(largest);
    Rescale(team, a, exponent, info != 0);

    Tridiagonalize(team, a);
    const Mat<T> z = both_.Block(0, 0, args.vectors ? n : 0, n);
    if (args.vectors) FormBorderedQ(team, z, tau_);
    const R size = Unscaled(largest, -exponent);
    if (!band_.Iterate(team, size, args.sweep_limit.sweeps, z, Mat<T>()))
      info = args.sweep_limit.GiveUp();
    band_.Sort(team, [](R value) { return value; });

    StoreInfo(team, args.info, info);
    Store(team, args.values, info != 0,
          [&](int i, int) { return Unscaled(band_.d[band_.order[i]], exponent); });
    if (!args.vectors) return;
    if (args.b) SolveLower<true>(team, l_.Transposed().Reversed(), z.RowsReversed());
    Store(team, args.vectors, info != 0, [&](int i, int j) { return z(i, band_.order[j]); });
  }

 private:
  // With B = L L^H, overwrites A with L^-1 A L^-H. Returns the `info` that B earns.
  template <class Team>
  __device__ int ReduceToStandard(Team& team, const Args& args, const Mat<T>& a) const {
    const R largest = Load(team, ViewOf(args.b, team.b), l_, Pattern::Hermitian(args.upper));
    const int minor = FactorCholesky(team, l_, band_.d);
    SolveLower(team, l_, a);
    SolveLower<true>(team, l_, a.Transposed());
    team.Each(0, a.rows, [&](int i) {
      for (int j = 0; j < i; ++j) a(j, i) = Conj(a(i, j));
      a(i, i) = Re(a(i, i));
    });
    team.Sync();
    if (!std::isfinite(largest)) return kInfoNotFinite;
    return minor == 0 ? 0 : a.rows + minor;
  }

  // Both triangles are kept, so that a thread has a whole row to itself.
  template <class Team>
  __device__ void Tridiagonalize(Team& team, const Mat<T>& a) const {
    const Vec<T> w = both_.Col(0);
#pragma unroll 1
    for (int k = 0; k < a.rows - 1; ++k) {
      const Mat<T> rest = a.From(k + 1, k + 1);
      const Vec<T> v = a.Col(k).From(k + 1);
      const Reflector<T> reflector = MakeReflector(team, v, rest.rows);
      if (team.leads()) {
        tau_[k] = reflector.tau;
        band_.e[k] = reflector.beta;
      }
      // H^H A H = A - v w^H - w v^H, where w = p - (tau / 2) (p^H v) v and p = tau A v.
      const int n = rest.rows;
      R overlap = 0;
      team.EachLine(n, n, false, [&](int i, Portion portion) {
        const T sum = portion.Total(Dot(portion.Of(rest.Row(i)), portion.Of(v), portion.count));
        if (!portion.leads) return;
        const T p = w[i] = reflector.tau * sum;
        overlap += Re(reflector.tau * Conj(p) * v[i]);
      });
      const R correction = team.Join(overlap, Plus()) / 2;
      team.Each(0, n, [&](int i) { w[i] = w[i] - (v[i] * correction); });
      team.Sync();
      team.EachLine(n, n, false, [&](int i, Portion portion) {
        const T own_v = v[i];
        const T own_w = w[i];
        const auto updated = [&](T entry, T of_v, T of_w) {
          return MinusProduct(MinusProduct(entry, own_v, Conj(of_w)), own_w, Conj(of_v));
        };
        Update(portion.Of(rest.Row(i)), portion.count, updated, portion.Of(v), portion.Of(w));
      });
      team.Sync();
    }
    team.Each(0, a.rows, [&](int i) { band_.d[i] = Re(a(i, i)); });
    team.Sync();
  }

  Band<R, false> band_;
  Vec<T> tau_;
  Mat<T> both_;
  Mat<T> l_;
};

}  // namespace

template <class T>
bool TryEigh(Context& context, const EighArgs<T>& args) {
  constexpr int kRowsPerLane = 2;
  const int64_t n = args.a.rows;
  if (n >= kFirstStagedOrder) return false;
  if (n <= kWarp &&
      LaunchLanes<Eigh<T>>(context, args, args.info.count, LanesFor(n, kRowsPerLane))) {
    return true;
  }
  return LaunchBlocks<Eigh<T>>(context, args, args.info.count,
                               n <= 2 * kWarp ? kWarp + n : ThreadsForProducts<T>(n));
}

LINALGD_INSTANTIATE_KERNEL(TryEigh, EighArgs);

}  // namespace linalgd::cuda
