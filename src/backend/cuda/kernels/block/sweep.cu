// Substitution for many right-hand sides. A thread takes one, and holds a chunk of its entries in
// registers at a time. The triangle passes through shared memory a square at a time.
#include <algorithm>

#include "backend/cuda/kernels/block/squares/copies.cuh"
#include "backend/cuda/kernels/block/squares/product.cuh"
#include "backend/cuda/kernels/common/divisor.cuh"
#include "backend/cuda/kernels/common/held_shared.cuh"
#include "backend/cuda/kernels/panels.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

constexpr int kMostSweepWarps = 4;

// The triangle is a lower one.
template <class T>
class Sweeper {
 public:
  static constexpr int kChunk = kIsComplex<T> ? 16 : 32;

  using Product = SquareProduct<T, kChunk>;
  // What a warp has of its right-hand sides.
  using Stage = T[kChunk][Product::kRightStep];
  static_assert(sizeof(PackedLine<T, kChunk>) == Product::kLeftStep * sizeof(T));
  struct Room {
    PackedLine<T, kChunk> columns[kChunk];
    Divisor<T> diagonal[kChunk];
  };

  __device__ Sweeper(const SweepArgs<T>& args, int64_t b, int64_t left)
      : args_(args),
        room_(*reinterpret_cast<Room*>(HeldShared())),
        stage_(reinterpret_cast<Stage*>(&room_ + 1)[threadIdx.x / kWarp]),
        a_(args.a.Matrix(b)),
        x_(args.x.Matrix(b) + (left * args.x.col_step)),
        width_(static_cast<int>(min(args.x.cols - left, int64_t{kWarp}))) {}

  __device__ void Run() {
    const int n = static_cast<int>(args_.x.rows);
#pragma unroll 1
    for (int first = args_.solved; first < n; first += kChunk) {
      const int height = min(n - first, +kChunk);
      Product product;
      // The chunk before is still in the stage, so it comes first.
#pragma unroll 1
      for (int end = first; end > 0; end -= kChunk) {
        const int length = min(end, +kChunk);
        Fetch(first, height, end - length, length, end != first || first == args_.solved);
        if (width_ > 0) product.Add(&room_.columns[0][0], stage_[0], length, args_.conjugate);
      }
      Fetch(first, height, first, height, true);
      if (width_ <= 0) continue;
      if (first > 0)
        product.Each([&](int i, int j, T sum) { stage_[i][j] = stage_[i][j] - Turned(sum); });
      __syncwarp();
      args_.unit ? Solve<true>() : Solve<false>();
      __syncwarp();
      StoreSquare(Staged(height), SquareAt(args_.x, x_, first));
    }
  }

 private:
  __device__ Mat<T> Staged(int height) const {
    return {stage_[0], height, width_, Product::kRightStep, 1};
  }

  // Brings in a block of the triangle, and perhaps the rows of x that it multiplies. It syncs.
  __device__ void Fetch(int top, int height, int left, int length, bool with_x) const {
    const FarSquare<T> block = SquareAt(args_.a, a_, top, left);
    __syncthreads();
    if (with_x && width_ > 0) StartSquare(Staged(length), SquareAt(args_.x, x_, left));
    StartSquare<T>({&room_.columns[0][0], height, length, 1, Product::kLeftStep}, block,
                   static_cast<int>(threadIdx.x / kWarp), WarpsOfBlock());
    if (const int k = static_cast<int>(threadIdx.x); top == left && !args_.unit && k < height) {
      room_.diagonal[k] = Divisor<T>(block.data[k * (block.row_step + block.col_step)]);
    }
    AwaitCopies();
  }

  // conj(a) x = b is a conj(x) = conj(b).
  __device__ T Turned(T entry) const { return args_.conjugate ? Conj(entry) : entry; }

  // Rows beyond the triangle come last, so what they hold reaches no other.
  template <bool kUnit>
  __device__ void Solve() const {
    T x[kChunk];
#pragma unroll
    for (int k = 0; k < kChunk; ++k) x[k] = Turned(stage_[k][LaneOfThread()]);
#pragma unroll
    for (int k = 0; k < kChunk; ++k) {
      if (!kUnit) x[k] = room_.diagonal[k].Divide(x[k]);
      stage_[k][LaneOfThread()] = Turned(x[k]);
      room_.columns[k].Scan(k + 1, kChunk - 1,
                            [&](int i, T entry) { x[i] = MinusProduct(x[i], entry, x[k]); });
    }
  }

  const SweepArgs<T>& args_;
  Room& room_;
  Stage& stage_;
  T* a_;
  T* x_;
  int width_;  // Not positive in a warp beyond the last column.
};

template <class T>
__global__ void __launch_bounds__(kMostSweepWarps* kWarp, sizeof(T) == 4 ? 6 : 4)
    SweepKernel(LINALGD_GRID_CONSTANT const SweepArgs<T> args, const unsigned blocks_each) {
  const int64_t left = (int64_t{blockIdx.x % blocks_each} * blockDim.x) + (WarpOfThread() * kWarp);
  Sweeper<T>(args, blockIdx.x / blocks_each, left).Run();
}

template <class T>
Stack<T> RowsReversed(Stack<T> a) {
  a.data += (a.rows - 1) * a.row_step;
  a.row_step = -a.row_step;
  return a;
}

}  // namespace

template <class T>
void Sweep(Context& context, SweepArgs<T> args) {
  if (args.x.empty()) return;
  if (args.upper) {
    args.a = RowsReversed(RowsReversed(args.a).Transposed()).Transposed();
    args.x = RowsReversed(args.x);
  }
  const int64_t all_warps = CeilDiv(args.x.cols, kWarp);
  const int blocks_each = Narrow(CeilDiv(all_warps, kMostSweepWarps));
  const int warps = Narrow(CeilDiv(all_warps, blocks_each));
  constexpr int kRoomBytes = sizeof(typename Sweeper<T>::Room);
  constexpr int kStageBytes = sizeof(typename Sweeper<T>::Stage);
  static_assert(kRoomBytes + (kMostSweepWarps * kStageBytes) <= kSharedBytesOfEveryCard);
  Launch(context, SweepKernel<T>,
         {args.x.count * blocks_each, warps * kWarp, kRoomBytes + (warps * kStageBytes)}, args,
         blocks_each);
}

template void Sweep(Context&, SweepArgs<float>);
template void Sweep(Context&, SweepArgs<double>);
template void Sweep(Context&, SweepArgs<Complex<float>>);
template void Sweep(Context&, SweepArgs<Complex<double>>);

}  // namespace linalgd::cuda
