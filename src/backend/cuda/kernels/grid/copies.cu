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
__device__ Pack<T> ReadPack(const CopyJob<T>& job, int64_t b, const T* from, int i, int j) {
  constexpr int kPack = Pack<T>::kSize;
  const T* column = from + (j * static_cast<int>(job.from.col_step));
  const bool has_diagonal = j >= i && j < i + kPack && job.part.diagonal <= Part::kReal;
  Pack<T> pack{};
  if (job.rows_from) {
#pragma unroll
    for (int k = 0; k < kPack; ++k) pack.at[k] = column[job.rows_from(b, i + k)];
  } else if (has_diagonal || (job.part.above && i < j) || (job.part.below && i + kPack - 1 > j)) {
    pack = *reinterpret_cast<const Pack<T>*>(column + i);
  }
  return pack;
}

// The stacks lie by columns.
template <class T>
__global__ void __launch_bounds__(kCopyThreads)
    CopyKernel(LINALGD_GRID_CONSTANT const CopyJob<T> job, const unsigned blocks_each) {
  constexpr int kPack = Pack<T>::kSize;
  const int64_t b = blockIdx.x / blocks_each;
  const T* from = job.from.Matrix(b);
  T* to = job.to.Matrix(b);
  const auto down = static_cast<unsigned>(job.from.rows) / kPack;
  const unsigned first = (blockIdx.x % blocks_each * kCopyThreads * kPacksEach) + threadIdx.x;
  Pack<T> packs[kPacksEach];
  int tops[kPacksEach];
  int cols[kPacksEach];
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    const unsigned number = first + (p * kCopyThreads);
    cols[p] = static_cast<int>(number / down);
    tops[p] = static_cast<int>(number % down * kPack);
    if (cols[p] < job.from.cols) packs[p] = ReadPack(job, b, from, tops[p], cols[p]);
  }
  const Part part = job.part;
  bool finite = true;
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    if (cols[p] >= job.from.cols) continue;
#pragma unroll
    for (int k = 0; k < kPack; ++k) {
      T& entry = packs[p].at[k];
      const int depth = tops[p] + k - cols[p];
      if (depth != 0 && !(depth > 0 ? part.below : part.above)) entry = T(0);
      if (depth == 0 && part.diagonal != Part::kStored)
        entry =
            T(part.diagonal == Part::kReal ? Re(entry) : (part.diagonal == Part::kOnes ? 1 : 0));
      finite &= IsFinite(entry);
    }
    *reinterpret_cast<Pack<T>*>(to + (cols[p] * static_cast<int>(job.to.col_step)) + tops[p]) =
        packs[p];
  }
  if (!finite && job.screen) job.screen(b) = kInfoNotFinite;
}

template <class T>
bool HasColumnsOfPacks(const Stack<T>& a) {
  return a.row_step == 1 && (a.col_step | a.matrix_step) % Pack<T>::kSize == 0 &&
         reinterpret_cast<uintptr_t>(a.data) % sizeof(Pack<T>) == 0 && HasShortSteps(a);
}

}  // namespace

template <class T>
bool TryCopy(Context& context, const CopyJob<T>& given) {
  constexpr int64_t kPack = Pack<T>::kSize;
  CopyJob<T> job = given;
  if (job.from.row_step != 1 && !job.rows_from) {
    job.from = job.from.Transposed();
    job.to = job.to.Transposed();
    std::swap(job.part.below, job.part.above);
  }
  const int64_t packs = job.from.rows / kPack * job.from.cols;
  // A smaller matrix would leave most of a block's threads idle.
  if (packs < 2 * kCopyThreads || job.from.count == 0 || job.from.rows % kPack != 0 ||
      job.part.hermitian || !HasColumnsOfPacks(job.from) || !HasColumnsOfPacks(job.to)) {
    return false;
  }
  const int blocks_each = Narrow(CeilDiv(packs, kCopyThreads * kPacksEach));
  Launch(context, CopyKernel<T>, {job.from.count * blocks_each, kCopyThreads}, job, blocks_each);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryCopy, CopyJob);

}  // namespace linalgd::cuda
