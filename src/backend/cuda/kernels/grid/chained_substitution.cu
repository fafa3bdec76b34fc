// Substitution for a few right-hand sides, with a warp for each 32 rows of each. A warp subtracts
// the earlier parts of the solution as they appear, and then solves for its own.
//
// Warps take their places in the order in which they start. So each waits only for warps that are
// running already, however few the device runs at once.
#include <cstdint>
#include <cstring>

#include "backend/cuda/kernels/block/squares/copies.cuh"
#include "backend/cuda/kernels/common/lane_solve.cuh"
#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/common/screen.cuh"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

// An entry of a solution on its way to other warps. Each 32 bits of it travel with a mark that
// they have been written, which spares a fence and a second trip to memory.
template <class T>
struct Letter {
  static constexpr int kWords = sizeof(T) / sizeof(unsigned);
  static constexpr uint64_t kWritten = uint64_t{1} << 32;

  volatile uint64_t slots[kWords];

  __device__ void Write(T value) {
    unsigned words[kWords];
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (int k = 0; k < kWords; ++k) slots[k] = kWritten | words[k];
  }

  // All lanes of the warp must call this.
  __device__ T Await() const {
    unsigned words[kWords];
    uint64_t marks = 0;
    while (__any_sync(kWholeWarp, marks == 0)) {
      marks = kWritten;
#pragma unroll
      for (int k = 0; k < kWords; ++k) {
        const uint64_t slot = slots[k];
        words[k] = static_cast<unsigned>(slot);
        marks &= slot;
      }
    }
    T value;
    memcpy(&value, words, sizeof(T));
    return value;
  }
};

// A matrix's verdict is the largest of its warps': this, or the distance of a zero on the diagonal
// from the end of that, or 0.
constexpr unsigned kNotFinite = ~0U;

// One sweep with one triangle. All that it points to starts as zeros.
template <class T>
struct Chain {
  bool transposed;
  bool conjugate;
  bool backward;
  bool first;  // If not, the right-hand sides are what an earlier sweep left in `out`.
  unsigned* started;
  unsigned* verdicts;
  Letter<T>* letters;
};

// An odd step spreads the rows of a square over the banks.
constexpr int kChainStep = kWarp + 1;

// Gives each lane its entry of the solution. With a usual diagonal, a step has no branch.
template <class T>
__device__ T SolveLastSquare(const Mat<T>& l, bool conjugate, T diagonal, T y) {
  const int lane = LaneOfThread();
  const auto entry = [&](int k) { return conjugate ? Conj(l(lane, k)) : l(lane, k); };
  if (__any_sync(kWholeWarp, LiftFor(Abs1(diagonal)) != 1)) [[unlikely]] {
    return SolveAcrossLanes<kWarp, false, 1>(lane, l.rows, y, diagonal, entry);
  }
  const T reciprocal = Reciprocal(diagonal);
#pragma unroll
  for (int k = 0; k < kWarp - 1; ++k) {
    const T factor = entry(k);
    const T x = FromLane(k, Quotient(y, diagonal, reciprocal));
    if (lane > k) y = MinusProduct(y, factor, x);
  }
  return Quotient(y, diagonal, reciprocal);
}

template <class T>
__global__ void __launch_bounds__(kWarp)
    ChainKernel(LINALGD_GRID_CONSTANT const SubstitutionArgs<T> args, const Chain<T> chain) {
  const int lane = LaneOfThread();
  const unsigned place = FromLane(0, lane == 0 ? atomicAdd(chain.started, 1) : 0);
  const auto columns = static_cast<unsigned>(args.out.cols);
  const unsigned systems = static_cast<unsigned>(args.out.count) * columns;
  const unsigned system = place % systems;
  const int64_t b = system / columns;
  const int top = static_cast<int>(place / systems) * kWarp;

  Mat<T> l = ViewOf(args.a, b);
  if (chain.transposed) l = l.Transposed();
  if (chain.backward) l = l.Reversed();
  const int n = l.rows;
  const int height = min(n - top, +kWarp);
  const bool live = lane < height;
  const int row = chain.backward ? n - 1 - (top + lane) : top + lane;
  T y = live ? (chain.first ? args.rhs : args.out)(b, row, system % columns) : T(0);
  Screen<T> screen;
  if (chain.first) screen.See(y);

  // What a lane beyond the matrix reads of these reaches no other.
  T* memory = reinterpret_cast<T*>(DynamicShared());
  const Mat<T> corner{memory, height, height, kChainStep, 1};
  const Mat<T> square{memory + (kWarp * kChainStep), height, kWarp, kChainStep, 1};
  T* known = memory + (2 * kWarp * kChainStep);
  const auto start = [&](const Mat<T>& to, int left) {
    StartSquare<T>(to, {&l(top, left), l.row_step, l.col_step});
  };
  start(corner, top);
  if (top > 0) start(square, 0);
  AwaitCopies();
  const T stored = live && !args.unit ? corner(lane, lane) : T(1);
  screen.See(stored);
#pragma unroll 4
  for (int k = 0; k < lane; ++k) screen.See(corner(lane, k));

  Letter<T>* letters = chain.letters + (int64_t{system} * n);
#pragma unroll 1
  for (int left = 0; left < top; left += kWarp) {
    AwaitCopies();
    T entries[kWarp];
#pragma unroll
    for (int k = 0; k < kWarp; ++k) {
      entries[k] = chain.conjugate ? Conj(square(lane, k)) : square(lane, k);
      screen.See(entries[k]);
    }
    __syncwarp();
    if (left + kWarp < top) start(square, left + kWarp);
    known[lane] = letters[left + lane].Await();
    __syncwarp();
    T sums[4] = {y};
#pragma unroll
    for (int k = 0; k < kWarp; ++k) sums[k % 4] = MinusProduct(sums[k % 4], entries[k], known[k]);
    y = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  const T x = SolveLastSquare(corner, chain.conjugate, chain.conjugate ? Conj(stored) : stored, y);
  if (!live) return;
  letters[top + lane].Write(x);
  args.out(b, row, system % columns) = x;
  if (screen.failed() || stored == T(0))
    atomicMax(chain.verdicts + b, screen.failed() ? kNotFinite : n - row);
}

// Sets `info`, and blanks the solutions of the failed matrices.
template <class T>
void ReportVerdicts(Context& context, const SubstitutionArgs<T>& args, const unsigned* verdicts) {
  const Stack<T> out = args.out;
  const Infos info = args.info;
  Device(context).ForEach(
      out.count, out.rows, out.cols, [=] __device__(int64_t b, int64_t i, int64_t j) {
        const unsigned verdict = verdicts[b];
        if (verdict != 0) out(b, i, j) = Blank<T>();
        if (i != 0 || j != 0) return;
        const auto first_zero = static_cast<int32_t>(verdict == 0 ? 0 : out.rows - verdict + 1);
        info(b) = verdict == kNotFinite ? kInfoNotFinite : first_zero;
      });
}

template <class V>
V* NewZeros(Context& context, int64_t length) {
  const int64_t words = CeilDiv(length * int64_t{sizeof(V)}, sizeof(uint64_t));
  auto* memory = NewArray<uint64_t>(context, words);
  Device(context).ForEach(words, 1, 1,
                          [=] __device__(int64_t k, int64_t, int64_t) { memory[k] = 0; });
  return reinterpret_cast<V*>(memory);
}

}  // namespace

template <class T>
bool TryChainedSubstitution(Context& context, const SubstitutionArgs<T>& args) {
  // Each right-hand side reads the triangle anew.
  constexpr int64_t kMostColumns = 4;
  // Below this order, or with more systems, a block for each matrix keeps the device busy.
  constexpr int64_t kLeastOrder = 256;
  constexpr int64_t kMostSystems = 256;
  const int64_t n = args.a.rows;
  const int64_t systems = args.out.count * args.out.cols;
  if (args.factors == Factors::kLu || args.rhs.empty() || args.rhs.cols > kMostColumns ||
      n < kLeastOrder || systems > kMostSystems || !HasShortSteps(args.a)) {
    return false;
  }
  const bool cholesky = args.factors == Factors::kCholesky;
  const int sweeps = cholesky ? 2 : 1;
  // The counters take the room of some more letters, so that one kernel clears all.
  auto* letters = NewZeros<Letter<T>>(context, (sweeps * systems * n) + args.out.count + 1);
  auto* started = reinterpret_cast<unsigned*>(letters + (sweeps * systems * n));
  unsigned* verdicts = started + sweeps;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const bool transposed = cholesky ? args.upper == (sweep == 0) : args.trans != Transpose::kNo;
    const Chain<T> chain{.transposed = transposed,
                         .conjugate = cholesky ? transposed : args.trans == Transpose::kConjugate,
                         .backward = args.upper != transposed,
                         .first = sweep == 0,
                         .started = started + sweep,
                         .verdicts = verdicts,
                         .letters = letters + (sweep * systems * n)};
    constexpr int kBytes = ((2 * kWarp * kChainStep) + kWarp) * sizeof(T);
    Launch(context, ChainKernel<T>, {systems * CeilDiv(n, kWarp), kWarp, kBytes}, args, chain);
  }
  if (args.info) ReportVerdicts(context, args, verdicts);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryChainedSubstitution, SubstitutionArgs);

}  // namespace linalgd::cuda
