// Substitution for many right-hand sides. A thread takes one, and holds a chunk of its entries in
// registers at a time. The triangle passes through shared memory a square at a time.
#include <algorithm>

#include "backend/cuda/kernels/block/strips/copies.cuh"
#include "backend/cuda/kernels/common/divisor.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/panels.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

constexpr int kMostSweepWarps = 4;
constexpr int kCopyBatch = 8;

// The job has a lower triangle.
template <class T>
class Sweeper {
 public:
  static constexpr int kChunk = kIsComplex<T> ? 16 : 32;

  // What a warp has of its right-hand sides.
  using Stage = T[kChunk][kWarp + 1];
  struct Room {
    PackedLine<T, kChunk> columns[kChunk];
    Divisor<T> diagonal[kChunk];
  };

  __device__ Sweeper(const SweepJob<T>& job, int64_t b, int64_t left)
      : job_(job),
        room_(*reinterpret_cast<Room*>(HeldShared())),
        stage_(reinterpret_cast<Stage*>(&room_ + 1)[threadIdx.x / kWarp]),
        a_(job.a.Matrix(b)),
        x_(job.x.Matrix(b) + (left * job.x.col_step)),
        width_(static_cast<int>(min(job.x.cols - left, int64_t{kWarp}))) {}

  __device__ void Run() {
    const int n = static_cast<int>(job_.x.rows);
#pragma unroll 1
    for (int first = job_.solved; first < n; first += kChunk) {
      const int height = min(n - first, +kChunk);
      Sums sums = {};
      // The chunk before is still in the stage, so it comes first.
#pragma unroll 1
      for (int end = first; end > 0; end -= kChunk) {
        const int length = min(end, +kChunk);
        Fetch(first, height, end - length, length, end != first || first == job_.solved);
        if (width_ > 0) Subtract(length, sums);
      }
      Fetch(first, height, first, height, true);
      if (width_ > 0 && first > 0) Add(sums);
      if (width_ > 0) Solve();
      __syncwarp();
      EachStaged(first, height, Return());
    }
  }

 private:
  // What the earlier chunks take from one is a product, in which each lane has a few rows of a few
  // columns. That takes a third of the reads that one column would.
  static constexpr int kSumCols = 4;
  static constexpr int kSumRows = kChunk / kSumCols;
  static constexpr int kLanesAcross = kWarp / kSumCols;
  using Sums = T[kSumCols][kSumRows];

  __device__ static int SumRow(int r) { return (LaneOfThread() / kLanesAcross * kSumRows) + r; }
  __device__ static int SumCol(int c) {
    return (c * kLanesAcross) + (LaneOfThread() % kLanesAcross);
  }

  // Calls visit(size, near, far, step) for batches of a block of at most kChunk x kCols entries,
  // which `warps` warps share, with neighbouring lanes at neighbouring entries of `far`.
  template <int kCols, class Visit>
  __device__ static void EachOf(Mat<T> near, T* far, const Stack<T>& steps, int warp, int warps,
                                Visit visit) {
    const bool by_rows = steps.col_step == 1 || steps.col_step == -1;
    if (!by_rows) near = near.Transposed();
    const int64_t line_step = by_rows ? steps.row_step : steps.col_step;
    const int together = (by_rows ? kCols : kChunk) == kWarp ? 1 : 2;
    const int place = LaneOfThread() & ((kWarp / together) - 1);
    const int line = (warp * together) + (place == LaneOfThread() ? 0 : 1);
    const int stride = warps * together;
    if (place >= near.cols) return;
    Vec<T> places{&near(line, place), near.row_step * stride};
    far += (line * line_step) + (place * (by_rows ? steps.col_step : steps.row_step));
    const int64_t far_step = stride * line_step;
    int left = near.rows - line;
#pragma unroll 1
    for (; left > (kCopyBatch - 1) * stride; left -= kCopyBatch * stride) {
      visit(std::integral_constant<int, kCopyBatch>(), places, far, far_step);
      places = places.From(kCopyBatch);
      far += kCopyBatch * far_step;
    }
#pragma unroll 1
    for (; left > 0; left -= stride, places.Next(), far += far_step)
      visit(std::integral_constant<int, 1>(), places, far, far_step);
  }

  struct Bring {
    template <class Size>
    __device__ void operator()(Size size, Vec<T> near, T* far, int64_t step) const {
#pragma unroll
      for (int k = 0; k < size; ++k, far += step) StartCopy(&near.Next(), far);
    }
  };
  struct Return {
    template <class Size>
    __device__ void operator()(Size size, Vec<T> near, T* far, int64_t step) const {
      T entries[Size::value];
#pragma unroll
      for (T& entry : entries) entry = near.Next();
#pragma unroll
      for (int k = 0; k < size; ++k, far += step) *Settled(far) = entries[k];
    }
  };

  template <class Visit>
  __device__ void EachStaged(int first, int height, Visit visit) const {
    if (width_ <= 0) return;
    EachOf<kWarp>({stage_[0], height, width_, kWarp + 1, 1}, x_ + (first * job_.x.row_step), job_.x,
                  0, 1, visit);
  }

  // Brings in a block of the triangle, and perhaps the rows of x that it multiplies. It syncs.
  __device__ void Fetch(int top, int height, int left, int length, bool with_x) const {
    const Stack<T>& a = job_.a;
    T* corner = a_ + (top * a.row_step) + (left * a.col_step);
    __syncthreads();
    if (with_x) EachStaged(left, length, Bring());
    constexpr int kColumnStep = sizeof(room_.columns[0]) / sizeof(T);
    EachOf<kChunk>({&room_.columns[0][0], height, length, 1, kColumnStep}, corner, a,
                   static_cast<int>(threadIdx.x / kWarp), WarpsOfBlock(), Bring());
    if (const int k = static_cast<int>(threadIdx.x); top == left && !job_.unit && k < height) {
      room_.diagonal[k] = Divisor<T>(corner[k * (a.row_step + a.col_step)]);
    }
    AwaitCopies();
  }

  // conj(a) x = b is a conj(x) = conj(b).
  __device__ T Turned(T entry) const { return job_.conjugate ? Conj(entry) : entry; }

  __device__ void Subtract(int length, Sums& sums) const {
    constexpr int kPack = Pack<T>::kSize;
    const Pack<T>* packs = room_.columns[0].packs + (SumRow(0) / kPack);
#pragma unroll 4
    for (int k = 0; k < length; ++k, packs += sizeof(room_.columns[0]) / sizeof(Pack<T>)) {
      T known[kSumCols];
#pragma unroll
      for (int c = 0; c < kSumCols; ++c) known[c] = Turned(stage_[k][SumCol(c)]);
#pragma unroll
      for (int p = 0; p < kSumRows / kPack; ++p) {
        const Pack<T> pack = packs[p];
#pragma unroll
        for (int e = 0; e < kPack * kSumCols; ++e) {
          T& sum = sums[e / kPack][(p * kPack) + (e % kPack)];
          sum = MinusProduct(sum, pack.at[e % kPack], known[e / kPack]);
        }
      }
    }
  }

  __device__ void Add(const Sums& sums) const {
#pragma unroll
    for (int e = 0; e < kSumRows * kSumCols; ++e) {
      T& staged = stage_[SumRow(e % kSumRows)][SumCol(e / kSumRows)];
      staged = staged + Turned(sums[e / kSumRows][e % kSumRows]);
    }
    __syncwarp();
  }

  // Rows beyond the triangle come last, so what they hold reaches no other.
  __device__ void Solve() const {
    T x[kChunk];
#pragma unroll
    for (int k = 0; k < kChunk; ++k) x[k] = Turned(stage_[k][LaneOfThread()]);
#pragma unroll
    for (int k = 0; k < kChunk; ++k) {
      if (!job_.unit) x[k] = room_.diagonal[k].Divide(x[k]);
      stage_[k][LaneOfThread()] = Turned(x[k]);
      room_.columns[k].Scan(k + 1, kChunk - 1,
                            [&](int i, T entry) { x[i] = MinusProduct(x[i], entry, x[k]); });
    }
  }

  const SweepJob<T>& job_;
  Room& room_;
  Stage& stage_;
  T* a_;
  T* x_;
  int width_;  // Not positive in a warp beyond the last column.
};

template <class T>
__global__ void __launch_bounds__(kMostSweepWarps* kWarp, 4)
    SweepKernel(LINALGD_GRID_CONSTANT const SweepJob<T> job, const unsigned blocks_each) {
  const int64_t left = (int64_t{blockIdx.x % blocks_each} * blockDim.x) + (WarpOfThread() * kWarp);
  Sweeper<T>(job, blockIdx.x / blocks_each, left).Run();
}

template <class T>
Stack<T> RowsReversed(Stack<T> a) {
  a.data += (a.rows - 1) * a.row_step;
  a.row_step = -a.row_step;
  return a;
}

}  // namespace

template <class T>
void Sweep(Context& context, SweepJob<T> job) {
  if (job.x.empty()) return;
  if (job.upper) {
    job.a = RowsReversed(RowsReversed(job.a).Transposed()).Transposed();
    job.x = RowsReversed(job.x);
  }
  const int64_t all_warps = CeilDiv(job.x.cols, kWarp);
  const int blocks_each = Narrow(CeilDiv(all_warps, kMostSweepWarps));
  const int warps = Narrow(CeilDiv(all_warps, blocks_each));
  constexpr int kRoomBytes = sizeof(typename Sweeper<T>::Room);
  constexpr int kStageBytes = sizeof(typename Sweeper<T>::Stage);
  static_assert(kRoomBytes + (kMostSweepWarps * kStageBytes) <= kSharedBytesOfEveryCard);
  Launch(context, SweepKernel<T>,
         {job.x.count * blocks_each, warps * kWarp, kRoomBytes + (warps * kStageBytes)}, job,
         blocks_each);
}

template void Sweep(Context&, SweepJob<float>);
template void Sweep(Context&, SweepJob<double>);
template void Sweep(Context&, SweepJob<Complex<float>>);
template void Sweep(Context&, SweepJob<Complex<double>>);

}  // namespace linalgd::cuda
