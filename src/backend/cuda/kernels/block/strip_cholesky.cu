// Cholesky factors, by warps that each hold a strip of columns in registers. Shared memory has only
// the triangle, so twice as many matrices fit as with a square.
#include "backend/cuda/kernels/block/copies.cuh"
#include "backend/cuda/kernels/block/strips/launch.cuh"
#include "backend/cuda/kernels/block/strips/packed.cuh"
#include "backend/cuda/kernels/common/quotient.cuh"
#include "backend/cuda/kernels/direct.h"
#include "core/info.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

// The strips of a lower triangle, each from its diagonal down, and one column of packs after
// another. An odd height spreads those over the banks.
template <class T>
struct Staircase {
  static constexpr int kWidth = kStripWidth<T>;
  static constexpr int kPack = Pack<T>::kSize;

  int height;

  LINALGD_HD explicit Staircase(int rows) : height(((rows + kWidth - 1) & -kWidth) + 1) {}

  // The entries before the strip at column `first`.
  LINALGD_HD int Before(unsigned first) const {
    return first * (height - (first / 2) + (kWidth / 2));
  }
  // The entries between two packs of a row of that strip.
  __device__ int Step(int first) const { return (height - first) * kPack; }
  __device__ int Of(unsigned i, unsigned j) const {
    const unsigned first = j / kWidth * kWidth;
    return Before(first) + (j % kWidth / kPack * Step(first)) + ((i - first) * kPack) + (j % kPack);
  }
};

// Work for a Relay. A strip's slots start at its diagonal.
template <class T, int kSlots>
class Factorization {
 public:
  __device__ Factorization(T* data, int rows, int* info)
      : stairs_(rows), data_(data), height_(rows), info_(info), rows_() {}

  __device__ const Screen<T>& screen() const { return screen_; }

  __device__ void Take(int strip) {
    const int first = strip * kWidth;
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      rows_[r].Read(At(RowOf(r, first), first), kWidth, stairs_.Step(first));
      // What is above the diagonal, or imaginary on it, is not the matrix's.
      const int diagonal = RowOf(r, first) - first;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        if (r == 0 && j >= diagonal) rows_[r][j] = T(j == diagonal ? Re(rows_[r][j]) : 0);
        if (r == 0 || first + (r * kWarp) < height_) screen_.See(rows_[r][j]);
      }
    }
  }

  __device__ void Apply(int earlier, int strip) {
    Subtract<kSlots>(earlier * kWidth, strip * kWidth);
  }

  __device__ void Finish(int strip) {
    const int first = strip * kWidth;
    unsigned failures = 0;
    Real<T> own_pivot = Re(rows_[0][0]);
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      const Real<T> pivot = FromLane(k, own_pivot);
      if (!(pivot > 0)) failures |= 1U << k;
      Divide(k, pivot);
      // The next pivot's lane need not wait for the shuffles.
      if (k + 1 < kWidth) {
        own_pivot = Re(MinusProduct(rows_[0][k + 1], rows_[0][k], Conj(rows_[0][k])));
      }
#pragma unroll
      for (int j = k + 1; j < kWidth; ++j) {
        const T top = Conj(FromLane(j, rows_[0][k]));
#pragma unroll
        for (StripRow<T>& row : rows_) row[j] = MinusProduct(row[j], row[k], top);
      }
    }
    const int failure = first + __ffs(failures);
    if (failures != 0 && failure <= height_ && LaneOfThread() == 0 && *info_ == 0) *info_ = failure;
    __syncwarp();
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      const int i = first + (r * kWarp) + LaneOfThread();
      if (i < height_) rows_[r].Write(At(i, first), kWidth, stairs_.Step(first));
    }
  }

 private:
  static constexpr int kWidth = kStripWidth<T>;
  static constexpr int kPack = Pack<T>::kSize;

  __device__ T* At(int i, int j) const { return data_ + stairs_.Of(i, j); }
  // A slot beyond the matrix reads the last row, and never writes.
  __device__ int RowOf(int slot, int first) const {
    return min(first + (slot * kWarp) + LaneOfThread(), height_ - 1);
  }

  // Applies the strip at column `source` to that at `first`, in no more slots than it needs.
  template <int kUsed>
  __device__ void Subtract(int source, int first) {
    if constexpr (kUsed > 1) {
      constexpr int kFewer = kUsed > 4 ? kUsed - 2 : kUsed - 1;
      if (height_ - first <= kFewer * kWarp) return Subtract<kFewer>(source, first);
    }
    T* tops = At(first, source);
#pragma unroll 1
    for (int p = 0; p < kWidth / kPack; ++p, tops += stairs_.Step(source)) {
      Pack<T> factors[kUsed];
#pragma unroll
      for (int r = 0; r < kUsed; ++r)
        factors[r] = PackAt(tops + ((RowOf(r, first) - first) * kPack));
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        const Pack<T> top = PackAt(tops + (j * kPack));
#pragma unroll
        for (int e = 0; e < kPack * kUsed; ++e) {
          T& entry = rows_[e % kUsed][j];
          entry = MinusProduct(entry, factors[e % kUsed].at[e / kUsed], Conj(top.at[e / kUsed]));
        }
      }
    }
  }

  // Turns column k into that of L.
  __device__ void Divide(int k, Real<T> pivot) {
    const PivotRoot<Real<T>> divisor(pivot);
#pragma unroll
    for (StripRow<T>& row : rows_) row[k] = divisor.Divide(row[k]);
    if (LaneOfThread() <= k) rows_[0][k] = T(LaneOfThread() == k ? divisor.root : 0);
  }

  Staircase<T> stairs_;
  T* data_;
  int height_;
  int* info_;
  StripRow<T> rows_[kSlots];
  Screen<T> screen_;
};

// Shared memory has the team's own bytes, then `info`, and from here the triangle.
constexpr int kTriangleOffset = kJoinBytes + 16;

// About the fewest with which next to nothing spills, since shared memory leaves little cache.
template <class T, int kSlots>
constexpr int CholeskyRegisters() {
  constexpr int kWords = kStripWords<T, kSlots>;
  if (kWords <= 16) return 72;
  if (kWords <= 32) return 96;
  return kWords <= 64 ? 168 : 255;
}

template <class T, int kSlots>
__device__ void CholeskyInBlock(const CholeskyArgs<T>& args) {
  Team<true> team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), 1, blockIdx.x, true};
  int* failure = reinterpret_cast<int*>(DynamicShared() + kJoinBytes);
  T* data = reinterpret_cast<T*>(DynamicShared() + kTriangleOffset);
  const Mat<T> a = ViewOf(args.a, team.b);
  const Staircase<T> stairs(a.rows);
  EachPiece(a, [&](int i, int j, const auto* piece) {
    if (j <= i) StartCopy(data + stairs.Of(i, j), piece);
  });
  if (team.leads()) *failure = 0;
  AwaitCopies();

  Factorization<T, kSlots> factorization(data, a.rows, failure);
  const int strips = (a.cols + kStripWidth<T> - 1) / kStripWidth<T>;
  Relay(strips, strips, factorization);
  const bool whole = !args.panel.is_panel;
  const int info = team.Any(whole && factorization.screen().failed()) ? kInfoNotFinite : *failure;

  const Mat<T> out = ViewOf(args.out, team.b);
  if (whole && info != 0) {
    StoreBlanks(out);
  } else {
    EachPiece(out, [&]<class Piece>(int i, int j, Piece* piece) {
      Piece value{};
      if (j <= i) value = *reinterpret_cast<Piece*>(data + stairs.Of(i, j));
      *piece = value;
    });
  }
  StorePanelInfo(team, args.info, args.panel, info);
}

template <class T, int kSlots>
__global__ void __maxnreg__((CholeskyRegisters<T, kSlots>()))
    StripCholeskyKernel(const CholeskyArgs<T> args) {
  CholeskyInBlock<T, kSlots>(args);
}

template <class T, int kSlots>
__global__ void __maxnreg__((CholeskyRegisters<T, kSlots>()))
    PackedCholeskyKernel(const PackedSystems<T> systems) {
  CholeskyInBlock<T, kSlots>(systems.OwnCholesky());
}

template <class T>
int64_t CholeskyBytes(int64_t rows, int64_t strips) {
  return kTriangleOffset + (Staircase<T>(Narrow(rows)).Before(strips * kStripWidth<T>) * sizeof(T));
}

template <class T, int kSlots>
bool LaunchCholesky(Context& context, const CholeskyArgs<T>& args) {
  const int64_t strips = CeilDiv(args.a.cols, kStripWidth<T>);
  return LaunchStrips<CholeskyRegisters<T, kSlots>()>(context, StripCholeskyKernel<T, kSlots>,
                                                      args.info.count, strips,
                                                      CholeskyBytes<T>(args.a.rows, strips), args);
}

template <class T, int kSlots>
bool LaunchCholesky(Context& context, const PackedArgs<T>& args) {
  const int64_t strips = CeilDiv(args.order, kStripWidth<T>);
  return LaunchStrips<CholeskyRegisters<T, kSlots>()>(
      context, PackedCholeskyKernel<T, kSlots>, std::ssize(args.systems), strips,
      CholeskyBytes<T>(args.order, strips), PackedSystems<T>::Upload(context, args));
}

template <class T, class Args>
bool LaunchCholeskyFor(Context& context, int64_t rows, const Args& args) {
  const int64_t slots = CeilDiv(rows, kWarp);
  if (slots > kMostSlots<T>) return false;
  if (slots <= 2) return LaunchCholesky<T, 2>(context, args);
  return slots <= 4 ? LaunchCholesky<T, 4>(context, args)
                    : LaunchCholesky<T, kMostSlots<T>>(context, args);
}

}  // namespace

template <class T>
bool TryStripCholesky(Context& context, const CholeskyArgs<T>& args) {
  return !args.upper && args.a.rows > kWarp && LaunchCholeskyFor<T>(context, args.a.rows, args);
}

template <class T>
bool TryPackedCholesky(Context& context, const PackedArgs<T>& args) {
  return LaunchCholeskyFor<T>(context, args.order, args);
}

LINALGD_INSTANTIATE_KERNEL(TryStripCholesky, CholeskyArgs);
LINALGD_INSTANTIATE_KERNEL(TryPackedCholesky, PackedArgs);

}  // namespace linalgd::cuda
