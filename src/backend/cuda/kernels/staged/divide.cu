// Divide and conquer on a tridiagonal or bidiagonal matrix, after Cuppen and after Gu and
// Eisenstat. The band is padded so that it halves evenly into leaves, which the QR iteration
// solves. Then each level is one launch that merges all pairs, and batched products of one shape.
#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/kernels/block/team/band.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/staged/merge.cuh"
#include "backend/routines/primitives.h"

namespace linalgd::cuda {
namespace {

constexpr int64_t kLargestLeaf = 16;
constexpr int kMostMergeThreads = 512;

// There are two leaves at least.
struct Division {
  explicit Division(int64_t n) {
    while (leaves * kLargestLeaf < n) leaves *= 2;
    leaf = std::max<int64_t>(CeilDiv(n, leaves), 2);
  }
  int64_t order() const { return leaves * leaf; }

  int64_t leaves = 2;
  int64_t leaf;
};

template <class R>
struct LeafArgs {
  Diagonals<R> band;
  Stack<R> values;
  Stack<R> left;   // May be absent.
  Stack<R> right;  // All rows, or the first and the last.
  int leaves;
  Infos infos;
  SweepLimit sweep_limit;
};

// A tridiagonal leaf gives up from its corners what the merges add, and a bidiagonal one its last
// row.
template <class R, bool kBidiagonal>
class Leaf {
 public:
  static constexpr int kRegisters = kUsualRegisters<R>;
  using Args = LeafArgs<R>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    const int64_t n = args.values.rows;
    band_.Place(room, n);
    room.Place(right_, args.right.rows, n);
    room.Place(left_, n, args.left ? n : 0);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const int last = right_.cols - 1;
    const int number = static_cast<int>(team.b % args.leaves);
    const bool is_cut = number < args.leaves - 1;
    const R* d = args.band.d.data + (team.b * right_.cols);
    const R* e = args.band.e.data + (team.b * right_.cols);
    team.Each(0, right_.cols, [&](int i) {
      R entry = d[i];
      if (i == last && is_cut) entry = kBidiagonal ? 0 : entry - std::abs(e[i]);
      if (!kBidiagonal && i == 0 && number > 0) entry -= std::abs(e[-1]);
      band_.d[i] = entry;
      band_.e[i] = i < last ? e[i] : 0;
    });
    const Mat<R> left = left_.Block(0, 0, left_.cols, left_.cols);
    Fill(team, right_, [&](int i, int j) { return (i == right_.rows - 1 ? last : i) == j; });
    if (args.left) Fill(team, left, [](int i, int j) { return i == j; });
    team.Sync();
    if (!band_.Iterate(team, R(1), args.sweep_limit.sweeps, right_, left) && team.leads()) {
      args.infos(team.b / args.leaves) = args.sweep_limit.GiveUp();
    }
    const auto sign = [&](int j) { return R(kBidiagonal && band_.d[j] < 0 ? -1 : 1); };
    Store(team, args.values, false, [&](int i, int) { return sign(i) * band_.d[i]; });
    Store(team, args.right, false, [&](int i, int j) { return sign(j) * right_(i, j); });
    if (!args.left) return;
    Store(team, args.left, false,
          [&](int i, int j) { return is_cut && i == last && j == last ? 1 : left(i, j); });
  }

 private:
  Band<R, kBidiagonal> band_;
  Mat<R> right_;
  Mat<R> left_;
};

template <class R, bool kBidiagonal>
__global__ void __launch_bounds__(kMostMergeThreads, 2)
    MergeKernel(const LINALGD_GRID_CONSTANT MergeArgs<R> args) {
  Merge<R, kBidiagonal>(args).Run();
}

// One side's vectors of all parts at one level after another. Without a `result` they have only
// their first and last rows, which the merges need.
template <class R>
class PartVectors {
 public:
  PartVectors(Context& context, int64_t count, Division division, Stack<R> result)
      : context_(context), result_(result) {
    const int64_t order = division.order();
    const int64_t entries = count * order * (result ? order / 2 : 2);
    parts_ = Shaped(NewArray<R>(context, entries), count * division.leaves, division.leaf);
    spare_ = NewArray<R>(context, entries);
    factors_ = NewArray<R>(context, count * order * order);
  }

  const Stack<R>& parts() const { return parts_; }
  Stack<R> factors() const {
    return Stack<R>::ColumnMajor(factors_, parts_.count / 2, 2 * parts_.cols, 2 * parts_.cols);
  }

  // Multiplies each pair of parts by its factor. The last pair goes to the result, unpadded.
  void Join(bool is_last) {
    if (is_last && !result_) return;
    const Stack<R> joined = is_last ? result_ : Shaped(spare_, parts_.count / 2, 2 * parts_.cols);
    const int64_t height = result_ ? parts_.rows : 1;
    for (const int64_t half : {0, 1}) {
      const int64_t rows = std::min(height, joined.rows - (half * height));
      Stack<R> halves = parts_.Rows(result_ ? 0 : half, rows);
      halves.data += half * halves.matrix_step;
      halves.matrix_step *= 2;
      halves.count /= 2;
      if (rows <= 0) continue;
      Primitives<R>(context_).Gemm(Transpose::kNo, Transpose::kYes, 1, halves,
                                   factors().Block(0, half * halves.cols, joined.cols, halves.cols),
                                   0, joined.Rows(half * height, rows));
    }
    spare_ = std::exchange(parts_, joined).data;
  }

 private:
  Stack<R> Shaped(R* data, int64_t count, int64_t size) const {
    return Stack<R>::ColumnMajor(data, count, result_ ? size : 2, size);
  }

  Context& context_;
  Stack<R> result_;
  Stack<R> parts_;
  R* spare_;
  R* factors_;
};

// Pads the band, and brings its largest entry near 1. `exponents` gets what undoes that.
template <class R>
Diagonals<R> PadBand(Device& device, Diagonals<R> band, int64_t order, Stack<int32_t> exponents) {
  const int64_t count = band.d.count;
  const int64_t n = band.d.rows;
  const Diagonals<R> padded{routines::NewStack<R>(device, count, order),
                            routines::NewStack<R>(device, count, order)};
  device.Reduce(
      count, (2 * n) - 1, R(0),
      [=] __device__(int64_t b, int64_t k) {
        return std::abs(k < n ? band.d(b, k) : band.e(b, k - n));
      },
      Larger(), [=] __device__(int64_t b, R largest) { exponents(b) = ExponentOf(largest); });
  device.ForEach(count, order, 1, [=] __device__(int64_t b, int64_t k, int64_t) {
    padded.d(b, k) = k < n ? Ldexp(band.d(b, k), -exponents(b)) : 0;
    padded.e(b, k) = k < n - 1 ? Ldexp(band.e(b, k), -exponents(b)) : 0;
  });
  return padded;
}

template <bool kBidiagonal, class R>
void Conquer(Context& context, Diagonals<R> given, Stack<R> values, Stack<R> left_vectors,
             Stack<R> right_vectors, Infos infos) {
  constexpr int kRowsPerLane = 4;
  Device device(context);
  const int64_t count = values.count;
  const Division division(values.rows);
  const Stack<int32_t> exponents = routines::NewStack<int32_t>(device, count, 1);
  const Diagonals<R> band = PadBand(device, given, division.order(), exponents);
  const Stack<R> found = routines::NewStack<R>(device, count, division.order());
  PartVectors<R> right(context, count, division, right_vectors);
  std::optional<PartVectors<R>> left;
  if (left_vectors) left.emplace(context, count, division, left_vectors);

  const int64_t leaves = count * division.leaves;
  LaunchLanes<Leaf<R, kBidiagonal>>(
      context,
      {band, Stack<R>::ColumnMajor(found.data, leaves, division.leaf, 1),
       left ? left->parts() : Stack<R>(), right.parts(), Narrow(division.leaves), infos,
       context.sweep_limit()},
      leaves, LanesFor(division.leaf, kRowsPerLane));
  for (int64_t parts = division.leaves / 2; parts > 0; parts /= 2) {
    const int64_t size = division.order() / parts;
    const int threads = Narrow(std::min<int64_t>(CeilDiv(size, kWarp) * kWarp, kMostMergeThreads));
    Launch(context, MergeKernel<R, kBidiagonal>,
           {count * parts, threads, Narrow(Merge<R, kBidiagonal>::SharedBytes(size))},
           {band, found.data, right.parts(), left ? left->factors() : Stack<R>(), right.factors(),
            Narrow(parts), infos, context.sweep_limit()});
    right.Join(parts == 1);
    if (left) left->Join(parts == 1);
  }
  device.ForEach(count, values.rows, 1, [=] __device__(int64_t b, int64_t k, int64_t) {
    values(b, k) = Ldexp(found(b, k), exponents(b));
  });
}

}  // namespace

template <class R>
bool DivideAndConquer<R>::Fits(const Context& context, int64_t n) {
  return Merge<R, false>::SharedBytes(Division(n).order()) <= context.shared_bytes();
}

template <class R>
void DivideAndConquer<R>::Tridiagonal(Context& context, Diagonals<R> band, Stack<R> values,
                                      Stack<R> vectors, Infos infos) {
  Conquer<false>(context, band, values, Stack<R>(), vectors, infos);
}

template <class R>
void DivideAndConquer<R>::Bidiagonal(Context& context, Diagonals<R> band, Stack<R> values,
                                     Stack<R> left, Stack<R> right, Infos infos) {
  Conquer<true>(context, band, values, left, right, infos);
}

template class DivideAndConquer<float>;
template class DivideAndConquer<double>;

}  // namespace linalgd::cuda
