// The QR iteration of a block on a Hessenberg matrix in device memory. It solves the corner, splits
// off what has converged there, and sweeps with the corner's other values as shifts.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/staged/corner.cuh"
#include "backend/cuda/kernels/staged/eig_stages.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Multishift {
 public:
  static constexpr int kRegisters = sizeof(T) == 4 ? 80 : (sizeof(T) == 8 ? 128 : 255);
  struct Args {
    EigWork<T> work;
    int ticks;  // In each window.
    int corner_rows;
  };

  // Or 0, if no window fits.
  static int TicksFor(const Context& context) {
    constexpr int kMostTicks = 48;
    for (int ticks = kMostTicks; ticks > 0; ticks -= Train<T>::kTicksInFlight) {
      Room<Placing::kCount> room{.capacity = context.shared_bytes(), .shared_bytes = kJoinBytes};
      Multishift().Place(room, {.ticks = ticks});
      if (room.fits()) return ticks;
    }
    return 0;
  }

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    corner_.PlaceVectors(room);
    train_.Place(room, args.ticks);
    corner_.PlaceMatrices(room);
  }

  __device__ void Run(Team<true>& team, const Args& args) {
    const EigArgs<T>& given = args.work.args;
    const Schur<T> schur = args.work.SchurOf(team.b);
    Loaded<Real<T>> loaded = args.work.loaded(team.b);
    if (!Iterate(team, args, schur, loaded.largest)) loaded.info = given.sweep_limit.GiveUp();
    schur.FindValues(team);
    StoreInfo(team, given.info, loaded.info);
    const Complex<Real<T>> center = args.work.centers(team.b);
    Store(team, given.values, loaded.info != 0,
          [&](int i, int) { return Unscaled(schur.values[i] + center, loaded.exponent); });
    if (team.leads()) args.work.loaded(team.b).info = loaded.info;
  }

 private:
  static constexpr int kSweepsBetweenOddShifts = 6;

  // Returns false if it gives up. It syncs.
  __device__ bool Iterate(Team<true>& team, const Args& args, const Schur<T>& schur,
                          Real<T> largest) {
    const int sweeps_per_row = args.work.args.sweep_limit.sweeps;
    const int bulge = team.lane / kWarp;
    const Mat<T> h = schur.t;
    team.Each(0, h.rows, [&](int k) { schur.closes[k] = 0; });
    ActiveBlock<T> block{h, schur.z, 0, h.rows - 1};
    int bulges_left = sweeps_per_row * h.rows;
    int idle_sweeps = 0;
#pragma unroll 1
    while (block.hi > 0) {
      const Real<T> floor = SplittingFloor(idle_sweeps, largest);
      int lo = 0;
      team.Each(1, block.hi + 1, [&](int k) {
        if (SplitsAt(h, k, floor)) lo = k;
      });
      block.lo = lo = team.Join(lo, Larger());
      if (lo > 0 && team.leads()) h(lo, lo - 1) = T(0);
      if (lo == block.hi) {
        --block.hi;
        idle_sweeps = 0;
        continue;
      }

      const int rows = min(block.hi + 1 - lo, args.corner_rows);
      if (!corner_.Solve(team, block, rows, sweeps_per_row, largest, floor)) return false;
      Shifts<T> shifts{};
      int count = corner_.FindShifts(bulge, shifts);
      idle_sweeps = corner_.converged() > 0 ? 0 : idle_sweeps + 1;
      if (idle_sweeps > 0 && idle_sweeps % kSweepsBetweenOddShifts == 0) {
        const int k = max(block.hi - (2 * bulge), lo + 2);
        shifts = Shifts<T>::Odd(h, k, h(k, k));
        count = kBulges;
      }
      corner_.Deflate(team, block, schur.closes);
      block.hi -= corner_.converged();
      // A sweep is not worth its cost with few shifts, or if the next corner takes all that is
      // left.
      if (count < kBulges / 2 && corner_.converged() > 0) continue;
      if (block.hi - lo < args.corner_rows) continue;
      if ((bulges_left -= count) < 0) return false;
      train_.Sweep(team, block, shifts, count);
    }
    team.Sync();
    return true;
  }

  Corner<T> corner_;
  Train<T> train_;
};

}  // namespace

template <class T>
bool MultishiftIteration<T>::Fits(const Context& context) {
  return Multishift<T>::TicksFor(context) > 0;
}

template <class T>
void MultishiftIteration<T>::Run(Context& context, const EigWork<T>& work) {
  // A larger corner saves sweeps, which cost more as the order grows.
  constexpr int64_t kLeastOrderForWholeCorner = 224;
  const int corner_rows =
      work.h.rows < kLeastOrderForWholeCorner ? 2 * kBulges : Corner<T>::kMostRows;
  LaunchBlocks<Multishift<T>>(context, {work, Multishift<T>::TicksFor(context), corner_rows},
                              work.h.count, kBulges * kWarp);
}

LINALGD_INSTANTIATE(MultishiftIteration);

}  // namespace linalgd::cuda
