#include <cstdint>
#include <utility>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/common/launch.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/copies.h"
#include "core/info.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

constexpr int kCopyThreads = 128;
constexpr int kPacksEach = 4;

// The pack from entry (i, j) down. What is not in the part may be anything.
template <class T>
__device__ Pack<T> ReadPack(const CopyArgs<T>& args, int64_t b, const T* from, int i, int j) {
  constexpr int kPack = Pack<T>::kSize;
  const T* column = from + (j * static_cast<int>(args.from.col_step));
  const bool has_diagonal = j >= i && j < i + kPack && args.pattern.diagonal <= Pattern::kReal;
  Pack<T> pack{};
  if (args.rows_from) {
#pragma unroll
    for (int k = 0; k < kPack; ++k) pack.at[k] = column[args.rows_from(b, i + k)];
  } else if (has_diagonal || (args.pattern.above && i < j) ||
             (args.pattern.below && i + kPack - 1 > j)) {
    pack = *reinterpret_cast<const Pack<T>*>(column + i);
  }
  return pack;
}

// The stacks lie by columns.
template <class T>
__global__ void __launch_bounds__(kCopyThreads)
    CopyKernel(LINALGD_GRID_CONSTANT const CopyArgs<T> args, const unsigned blocks_each) {
  constexpr int kPack = Pack<T>::kSize;
  const int64_t b = blockIdx.x / blocks_each;
  const T* from = args.from.Matrix(b);
  T* to = args.to.Matrix(b);
  const auto down = static_cast<unsigned>(args.from.rows) / kPack;
  const unsigned first = (blockIdx.x % blocks_each * kCopyThreads * kPacksEach) + threadIdx.x;
  Pack<T> packs[kPacksEach];
  int tops[kPacksEach];
  int cols[kPacksEach];
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    const unsigned number = first + (p * kCopyThreads);
    cols[p] = static_cast<int>(number / down);
    tops[p] = static_cast<int>(number % down * kPack);
    if (cols[p] < args.from.cols) packs[p] = ReadPack(args, b, from, tops[p], cols[p]);
  }
  const Pattern pattern = args.pattern;
  bool finite = true;
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    if (cols[p] >= args.from.cols) continue;
#pragma unroll
    for (int k = 0; k < kPack; ++k) {
      T& entry = packs[p].at[k];
      const int depth = tops[p] + k - cols[p];
      if (depth != 0 && !(depth > 0 ? pattern.below : pattern.above)) entry = T(0);
      if (depth == 0 && pattern.diagonal != Pattern::kStored)
        entry =
            T(pattern.diagonal == Pattern::kReal ? Re(entry)
                                                 : (pattern.diagonal == Pattern::kOnes ? 1 : 0));
      finite &= IsFinite(entry);
    }
    *reinterpret_cast<Pack<T>*>(to + (cols[p] * static_cast<int>(args.to.col_step)) + tops[p]) =
        packs[p];
  }
  if (!finite && args.screen) args.screen(b) = kInfoNotFinite;
}

template <class T>
bool HasColumnsOfPacks(const Stack<T>& a) {
  return a.row_step == 1 && (a.col_step | a.matrix_step) % Pack<T>::kSize == 0 &&
         reinterpret_cast<uintptr_t>(a.data) % sizeof(Pack<T>) == 0 && HasShortSteps(a);
}

}  // namespace

template <class T>
bool TryCopy(Context& context, const CopyArgs<T>& given) {
  constexpr int64_t kPack = Pack<T>::kSize;
  CopyArgs<T> args = given;
  if (args.from.row_step != 1 && !args.rows_from) {
    args.from = args.from.Transposed();
    args.to = args.to.Transposed();
    std::swap(args.pattern.below, args.pattern.above);
  }
  const int64_t packs = args.from.rows / kPack * args.from.cols;
  // A smaller matrix would leave most of a block's threads idle.
  if (packs < 2 * kCopyThreads || args.from.count == 0 || args.from.rows % kPack != 0 ||
      args.pattern.hermitian || !HasColumnsOfPacks(args.from) || !HasColumnsOfPacks(args.to)) {
    return false;
  }
  const int blocks_each = Narrow(CeilDiv(packs, kCopyThreads * kPacksEach));
  Launch(context, CopyKernel<T>, {args.from.count * blocks_each, kCopyThreads}, args, blocks_each);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryCopy, CopyArgs);

}  // namespace linalgd::cuda
