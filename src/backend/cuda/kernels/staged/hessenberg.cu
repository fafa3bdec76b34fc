// The reduction of a square matrix to a Hessenberg one, by a block. A step takes A to
// H^H A H = A - x v^H - v y^H, where y = tau A^H v and x = tau A v less its part along v. The one
// pass that applies this also forms the two products of the next step.
#include <algorithm>

#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/staged/eig_stages.h"
#include "backend/cuda/kernels/staged/sweep.cuh"

namespace linalgd::cuda {
namespace {

template <class T>
class Hessenberg {
 public:
  static constexpr int kRegisters = sizeof(T) == sizeof(float) ? 128 : kMostTeamRegisters;
  struct Args {
    EigWork<T> work;
    int warps;
  };

  // Or 0, if not even one fits.
  static int WarpsFor(const Context& context, int64_t n) {
    constexpr int kRowsPerWarp = 32;
    constexpr int kVectors = 4;
    const int rows = PaddedForSweep(Narrow(n));
    const int64_t columns = (context.shared_bytes() - kJoinBytes) / (rows * int64_t{sizeof(T)});
    return std::clamp<int64_t>(columns - kVectors, 0,
                               std::clamp(rows / kRowsPerWarp, 2, kMostTeamWarps));
  }

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    rows_ = static_cast<int>(args.work.q.v.rows);
    room.Place(v_, rows_);
    room.Place(last_v_, rows_);
    room.Place(x_, rows_);
    room.Place(y_, rows_);
    room.Place(sums_, args.warps * rows_);
  }

  __device__ void Run(Team<true>& team, const Args& args) {
    const EigWork<T>& work = args.work;
    const int n = static_cast<int>(work.h.rows);
    const Mat<T> a = ViewOf(work.q.v, team.b);
    team.Each(0, rows_, [&](int i) {
      last_v_[i] = x_[i] = y_[i] = T(0);
      for (int k = n; k < rows_; ++k) a(i, k) = a(k, i) = T(0);
      for (int warp = 0; warp < args.warps; ++warp) sums_[i + (warp * rows_)] = T(0);
    });
    const Mat<T> square = a.Block(0, 0, n, n);
    const auto loaded =
        work.BalanceOf(team.b).Load(team, ViewOf(work.args.a, team.b), square.Reversed());
    const T center = TakeCenter(team, square);
    if (team.leads()) {
      work.loaded(team.b) = loaded;
      work.centers(team.b) = center;
    }

    const Mat<T> reduced = ViewOf(work.h, team.b).Reversed();
#pragma unroll 1
    for (int m = n - 1; m >= 0; --m) {
      team.Each(0, rows_, [&](int i) {
        const T entry = Updated(a(i, m), x_[i], last_v_[i], m);
        v_[i] = i < m ? entry : T(0);
        if (i >= m && i < n) reduced(i, m) = entry;
      });
      team.Sync();
      const Reflector<T> reflector =
          m > 0 ? MakeReflector(team, v_.BackFrom(m - 1), m) : Reflector<T>{T(0), 0, T(0)};
      if (team.leads()) work.q.tau(team.b, m) = reflector.tau;
      DealToWarps(PaddedForSweep(m) / kSweptColumns,
                  [&](int run) { Sweep(a.data, run * kSweptColumns, m, reflector.tau); });
      team.Sync();

      T overlap(0);
      team.Each(0, rows_, [&](int i) {
        const T v = a(i, m) = last_v_[i] = v_[i];
        if (i < m) reduced(i, m) = T(i == m - 1 ? reflector.beta : 0);
        x_[i] = reflector.tau * TakeSums(sums_.data + i, rows_, args.warps);
        overlap = PlusProduct(overlap, Conj(v), x_[i]);
      });
      overlap = Conj(reflector.tau) * team.Join(overlap, Plus());
      team.Each(0, m, [&](int i) { x_[i] = MinusProduct(x_[i], overlap, v_[i]); });
    }
  }

 private:
  // Of a matrix near a multiple of the identity, it subtracts and returns that multiple, whose
  // rounding errors would swamp the rest. It syncs.
  __device__ static T TakeCenter(Team<true>& team, const Mat<T>& a) {
    constexpr Real<T> kNear = 1.0 / 16;
    const T center = a(0, 0);
    bool is_far = false;
    team.Each(0, a.rows, [&](int i) {
#pragma unroll 1
      for (int j = 0; j < a.cols && !is_far; ++j) {
        is_far = Abs1(i == j ? a(i, j) - center : a(i, j)) > kNear * Abs1(center);
      }
    });
    if (team.Any(is_far)) return T(0);
    team.Each(0, a.rows, [&](int i) { a(i, i) = a(i, i) - center; });
    team.Sync();
    return center;
  }

  // An entry of column j after the last step, from those of x and v in its row.
  __device__ T Updated(T entry, T of_x, T of_v, int j) const {
    return MinusProduct(MinusProduct(entry, of_x, Conj(last_v_[j])), of_v, Conj(y_[j]));
  }

  // Applies the last step to a run of the first m columns, and multiplies them by this step's v.
  __device__ void Sweep(T* a, int left, int m, T tau) const {
    T* const columns = a + (left * rows_);
    T* const sums = sums_.data + (threadIdx.x / kWarp * rows_);
    T totals[kSweptColumns] = {};
    SweepColumns(columns, rows_, rows_, [&](int i, auto& packs) {
      const Pack<T> of_x = PackAt(x_.data + i);
      const Pack<T> of_v = PackAt(last_v_.data + i);
#pragma unroll
      for (int j = 0; j < kSweptColumns; ++j) {
#pragma unroll
        for (int k = 0; k < Pack<T>::kSize; ++k) {
          packs[j].at[k] = Updated(packs[j].at[k], of_x.at[k], of_v.at[k], left + j);
        }
        if (left + j < m) PackAt(columns + i + (j * rows_)) = packs[j];
      }
      AddAlongColumns(packs, PackAt(v_.data + i), totals);
      AddAlongRows(packs, v_.data + left, PackAt(sums + i));
    });
    const T total = TotalOfColumns(totals);
    __syncwarp();
    const int j = left + ColumnOfLane();
    if (LeadsColumn()) y_[j] = j < m ? tau * total : T(0);
  }

  int rows_ = 0;  // Padded.
  Vec<T> v_;
  Vec<T> last_v_;
  Vec<T> x_;
  Vec<T> y_;
  Vec<T> sums_;  // A v, as a column for each warp.
};

}  // namespace

template <class T>
bool HessenbergReduction<T>::Fits(const Context& context, int64_t n) {
  return Hessenberg<T>::WarpsFor(context, n) > 0;
}

template <class T>
void HessenbergReduction<T>::Run(Context& context, const EigWork<T>& work) {
  const int warps = Hessenberg<T>::WarpsFor(context, work.h.rows);
  LaunchBlocks<Hessenberg<T>>(context, {work, warps}, work.h.count, warps * kWarp);
}

LINALGD_INSTANTIATE(HessenbergReduction);

}  // namespace linalgd::cuda
