// LU with partial pivoting, by warps that each hold a strip of columns in registers. Right-hand
// sides ride along as further columns.
#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/strips/elimination.cuh"
#include "backend/cuda/kernels/block/strips/inversion.cuh"
#include "backend/cuda/kernels/block/strips/launch.cuh"
#include "backend/cuda/kernels/block/strips/packed.cuh"
#include "backend/cuda/kernels/block/team/norm.cuh"
#include "backend/cuda/kernels/condition.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/determinant.h"
#include "core/info.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

// It syncs.
template <class T, int kSlots>
__device__ void LoadSheet(const Team<true>& team, const LuArgs<T>& args,
                          const Sheet<T, kSlots>& sheet) {
  EachPiece(ViewOf(args.a, team.b),
            [&](int i, int j, const auto* piece) { StartCopy(sheet.Row(i) + j, piece); });
  if (args.rhs) {
    EachEntry(ViewOf(args.rhs, team.b), [&](int i, int j, const T* entry) {
      StartCopy(sheet.Row(i) + sheet.rows + j, entry);
    });
  }
  // The columns that fill the last strip are screened, and enter the products of an inverse.
  team.Each(0, sheet.rows, [&](int i) {
#pragma unroll 1
    for (int j = sheet.cols; j < sheet.step; ++j) sheet.Row(i)[j] = T(0);
  });
  team.Each(0, sheet.kRows, [&](int i) { sheet.record->places[i] = i; });
  if (team.leads()) sheet.record->info = 0;
  AwaitCopies();
}

template <class T, int kSlots>
__device__ void StoreFactors(const Team<true>& team, const LuArgs<T>& args, const Mat<T>& out,
                             const Sheet<T, kSlots>& sheet) {
  EachPiece(out, [&]<class Piece>(int i, int j, Piece* piece) {
    *piece = *reinterpret_cast<Piece*>(sheet.RowAt(i) + j);
  });
  team.Each(0, args.order ? sheet.rows : 0,
            [&](int i) { args.order(team.b, sheet.record->places[i]) = i; });
}

// A warp takes a right-hand side, and its lanes the places of U.
template <class T, int kSlots>
__device__ void StoreSolution(const Mat<T>& out, const Sheet<T, kSlots>& sheet) {
  const int n = sheet.rows;
  const int lane = LaneOfThread();
#pragma unroll 1
  for (int j = WarpOfThread(); j < out.cols; j += WarpsOfBlock()) {
    const T* u[kSlots];
    T y[kSlots];
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      u[r] = sheet.RowAt((r * kWarp) + lane);
      y[r] = u[r][n + j];
    }
#pragma unroll
    for (int slot = kSlots - 1; slot >= 0; --slot) {
      const int first = slot * kWarp;
      const T diagonal = u[slot][min(first + lane, n - 1)];
      const Real<T> lift = LiftFor(Abs1(diagonal));
      const T pivot = diagonal * lift;
      const T reciprocal = Reciprocal(pivot);
#pragma unroll 2
      for (int k = min(n - first, +kWarp) - 1; k >= 0; --k) {
        T column[kSlots];
#pragma unroll
        for (int r = 0; r <= slot; ++r) column[r] = u[r][first + k];
        const T x = FromLane(k, Quotient(y[slot] * lift, pivot, reciprocal));
#pragma unroll
        for (int r = 0; r <= slot; ++r) {
          if (r < slot || lane < k) y[r] = MinusProduct(y[r], column[r], x);
        }
      }
      if (first + lane < n) out(first + lane, j) = Quotient(y[slot] * lift, pivot, reciprocal);
    }
  }
}

template <class T, int kSlots>
__device__ void StoreDeterminant(const Team<true>& team, const LuArgs<T>& args,
                                 const Sheet<T, kSlots>& sheet, int info) {
  if (team.lane >= kWarp) return;
  auto det = Determinant<T>::Of(T(1));
  team.OwnWarp().Each(0, info == 0 ? sheet.rows : 0, [&](int k) {
    const T pivot = sheet.RowAt(k)[k];
    det = det * Determinant<T>::Of(sheet.record->pivots[k] == k ? pivot : -pivot);
  });
#pragma unroll 1
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    det = det * FromLane(team.lane ^ distance, det);
  }
  if (team.leads()) det.Store(info, args.out, args.log_abs, team.b);
}

// About the fewest with which next to nothing spills, since shared memory leaves little cache.
template <class T, int kSlots>
constexpr int Registers() {
  constexpr int kWords = kStripWords<T, kSlots>;
  if (kWords <= 16) return 80;
  if (kWords <= 24 || (kSlots == 2 && !kIsComplex<T>)) return 96;
  if (kWords <= 48) return 128;
  return kWords <= 64 ? 168 : 255;
}

// What an estimate needs beside a solution. Both are present, or neither.
template <class T>
struct Kept {
  Stack<T> factors;
  Stack<double> norms;
};

template <class T, int kSlots>
__device__ void LuInBlock(const LuArgs<T>& args, const Kept<T>& kept, const int step) {
  constexpr int kWidth = kStripWidth<T>;
  using Record = typename Sheet<T, kSlots>::Record;
  Team<true> team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), 1, blockIdx.x, true};
  auto* record = reinterpret_cast<Record*>(DynamicShared() + kJoinBytes);
  const bool invert = args.goal == LuGoal::kInverse;
  const Sheet<T, kSlots> sheet{record, reinterpret_cast<T*>(record + 1),
                               static_cast<int>(args.a.rows),
                               static_cast<int>(args.a.cols + args.rhs.cols), step};
  const int steps = min(sheet.rows, static_cast<int>(args.a.cols));
  const int strips = (sheet.cols + kWidth - 1) / kWidth;
  LoadSheet(team, args, sheet);
  if (kept.norms) {
    const double norm = OneNorm(team, Mat<T>{sheet.data, steps, steps, step, 1});
    if (team.leads()) kept.norms(team.b) = norm;
  }
  Elimination<T, kSlots> elimination(sheet, steps, args.no_pivot, invert);
  Relay(strips, (steps + kWidth - 1) / kWidth, elimination);
  const bool refused = team.Any(!args.panel.is_panel && elimination.screen().failed());
  int info = FromLane(0, refused ? kInfoNotFinite : record->info);

  const Mat<T> out = ViewOf(args.out, team.b);
  if (args.goal == LuGoal::kDeterminant) {
    StoreDeterminant(team, args, sheet, info);
    info = min(info, 0);
  } else if (info < 0 || (info > 0 && args.goal != LuGoal::kFactors)) {
    StoreBlanks(out);
  } else if (invert) {
    Inversion<T, kSlots> inversion(sheet, strips);
    Relay(strips, strips, inversion);
    // The rows of A were exchanged, so the columns of its inverse are.
    EachEntry(out, [&](int i, int j, T* entry) { *entry = sheet.RowAt(i)[record->places[j]]; });
  } else {
    const bool solves = args.goal == LuGoal::kSolve;
    if (!solves || kept.factors)
      StoreFactors(team, args, solves ? ViewOf(kept.factors, team.b) : out, sheet);
    if (solves) StoreSolution(out, sheet);
  }
  team.Each(0, args.pivots ? steps : 0, [&](int k) {
    args.pivots(team.b, k) = info < 0 ? 0 : args.panel.first + sheet.record->pivots[k] + 1;
  });
  StorePanelInfo(team, args.info, args.panel, info);
}

// The entries between the rows of a sheet that has so many columns.
template <class T>
LINALGD_HD int64_t SheetStep(int64_t cols, LuGoal goal) {
  constexpr int64_t kWidth = kStripWidth<T>;
  constexpr int64_t kPack = Pack<T>::kSize;
  const int64_t whole = CeilDiv(cols, kWidth) * kWidth;
  // The last strip of an inverse is never narrow, since it is applied to the others.
  const int64_t stored =
      goal != LuGoal::kInverse && whole - cols >= kWidth - kPack ? whole - kWidth + kPack : whole;
  // An odd number of packs spreads the rows over the banks.
  return ((stored / kPack) | 1) * kPack;
}

template <class T, int kSlots>
int64_t SheetBytes(int64_t rows, int64_t step) {
  constexpr int64_t kOtherBytes = kJoinBytes + sizeof(typename Sheet<T, kSlots>::Record);
  return kOtherBytes + (rows * step * int64_t{sizeof(T)});
}

template <class T, int kSlots>
__global__ void __maxnreg__((Registers<T, kSlots>()))
    StripLuKernel(const LuArgs<T> args, const Kept<T> kept, const int step) {
  LuInBlock<T, kSlots>(args, kept, step);
}

template <class T, int kSlots>
__global__ void __maxnreg__((Registers<T, kSlots>()))
    PackedSolveKernel(const PackedSystems<T> systems) {
  const LuArgs<T> args = systems.OwnLu();
  LuInBlock<T, kSlots>(args, {},
                       static_cast<int>(SheetStep<T>(args.a.cols + args.rhs.cols, args.goal)));
}

template <class T, int kSlots>
bool LaunchLu(Context& context, const LuArgs<T>& args, Kept<T>* kept) {
  const int64_t cols = args.a.cols + args.rhs.cols;
  const int64_t step = SheetStep<T>(cols, args.goal);
  const int64_t bytes = SheetBytes<T, kSlots>(args.a.rows, step);
  if (bytes > context.shared_bytes()) return false;
  if (kept != nullptr) {
    const Stack<T>& a = args.a;
    kept->factors = Stack<T>::RowMajor(NewArray<T>(context, a.count * a.rows * a.cols), a.count,
                                       a.rows, a.cols);
    kept->norms = Stack<double>::RowMajor(NewArray<double>(context, a.count), a.count, 1, 1);
  }
  return LaunchStrips<Registers<T, kSlots>()>(context, StripLuKernel<T, kSlots>, args.info.count,
                                              CeilDiv(cols, kStripWidth<T>), bytes, args,
                                              kept != nullptr ? *kept : Kept<T>(), Narrow(step));
}

template <class T, int kSlots>
bool LaunchLu(Context& context, const PackedArgs<T>& args) {
  const int64_t cols = args.order + args.columns;
  return LaunchStrips<Registers<T, kSlots>()>(
      context, PackedSolveKernel<T, kSlots>, std::ssize(args.systems),
      CeilDiv(cols, kStripWidth<T>),
      SheetBytes<T, kSlots>(args.order, SheetStep<T>(cols, LuGoal::kSolve)),
      PackedSystems<T>::Upload(context, args));
}

// Each number of slots costs seconds to compile, so only real types have three.
template <class T, class... Args>
bool LaunchLuFor(Context& context, int64_t rows, int64_t right_hand_sides, const Args&... args) {
  // A warp takes one right-hand side at a time, and beyond this many a thread for each is faster.
  constexpr int64_t kMostRightHandSides = sizeof(T) == 4 ? 24 : 32;
  const int64_t slots = CeilDiv(rows, kWarp);
  if (slots > kMostSlots<T> || right_hand_sides > kMostRightHandSides) return false;
  if (slots <= 2) return LaunchLu<T, 2>(context, args...);
  if (slots == 3) return LaunchLu<T, kIsComplex<T> ? 4 : 3>(context, args...);
  return slots == 4 ? LaunchLu<T, 4>(context, args...)
                    : LaunchLu<T, kMostSlots<T>>(context, args...);
}

template <class T>
bool LaunchDenseLu(Context& context, const LuArgs<T>& args, Kept<T>* kept) {
  return args.a.rows > kWarp && !args.a.empty() &&
         LaunchLuFor<T>(context, args.a.rows, args.rhs.cols, args, kept);
}

}  // namespace

template <class T>
bool TryStripLu(Context& context, const LuArgs<T>& args) {
  return LaunchDenseLu<T>(context, args, nullptr);
}

// An estimate waits at every step. A kernel of its own has room for many matrices on each
// multiprocessor, which hides that.
template <class T>
bool TryStripLuWithCondition(Context& context, const LuWithConditionArgs<T>& args) {
  Kept<T> kept;
  return args.lu.goal == LuGoal::kSolve && LaunchDenseLu(context, args.lu, &kept) &&
         TryEstimate<T>(context, {args.lu.a, kept.norms, kept.factors, args.rcond, args.lu.info});
}

template <class T>
bool TryPackedSolve(Context& context, const PackedArgs<T>& args) {
  return LaunchLuFor<T>(context, args.order, args.columns, args);
}

LINALGD_INSTANTIATE_KERNEL(TryStripLu, LuArgs);
LINALGD_INSTANTIATE_KERNEL(TryPackedSolve, PackedArgs);
LINALGD_INSTANTIATE_KERNEL(TryStripLuWithCondition, LuWithConditionArgs);

}  // namespace linalgd::cuda
