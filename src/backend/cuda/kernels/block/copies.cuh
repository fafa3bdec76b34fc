// Copies between device and shared memory, for kernels so short that the copies count. All threads
// have work whatever the order, and they move whole packs where the layout allows.
#pragma once

#include <cstdint>

#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/warp.cuh"

namespace linalgd::cuda {

// Copies to shared memory without a register, so that a whole matrix is in flight at once.
// AwaitCopies() waits for those of the block.
#if __CUDA_ARCH__ >= 800
template <class V>
__device__ void StartCopy(void* to, const V* from) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (sizeof(V) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                 "n"(sizeof(V)));
  }
}
__device__ inline void AwaitCopies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}
#else
template <class V>
__device__ void StartCopy(void* to, const V* from) {
  *static_cast<V*>(to) = *from;
}
__device__ inline void AwaitCopies() { __syncthreads(); }
#endif

// Calls visit(line, place), with neighbouring threads at neighbouring places. The reciprocal
// divides exactly while the count of entries times `length` is under 2^31.
template <class Visit>
__device__ void EachPlace(unsigned lines, unsigned length, Visit visit) {
  const unsigned reciprocal = (0x7fffffffU / length) + 1;
#pragma unroll 2
  for (unsigned entry = threadIdx.x; entry < lines * length; entry += blockDim.x) {
    const unsigned line = __umulhi(2 * entry, reciprocal);
    visit(static_cast<int>(line), static_cast<int>(entry - (line * length)));
  }
}

// Calls visit(i, j, address) for each entry of a matrix in device memory, in the order of that.
template <class T, class Visit>
__device__ void EachEntry(const Mat<T>& a, Visit visit) {
  const bool by_rows = LiesByRows(a);
  const Mat<T> lines = by_rows ? a : a.Transposed();
  EachPlace(lines.rows, lines.cols, [&](int line, int place) {
    visit(by_rows ? line : place, by_rows ? place : line, &lines(line, place));
  });
}

// The same, but where rows consist of packs, with the address of a pack and its first column.
template <class T, class Visit>
__device__ void EachPiece(const Mat<T>& a, Visit visit) {
  constexpr int kPack = Pack<T>::kSize;
  if (kPack == 1 || a.col_step != 1 || (a.cols | a.row_step) % kPack != 0 ||
      reinterpret_cast<uintptr_t>(a.data) % sizeof(Pack<T>) != 0) {
    return EachEntry(a, visit);
  }
  EachPlace(a.rows, a.cols / kPack, [&](int i, int pack) {
    visit(i, pack * kPack, &PackAt(a.data + ((i * a.row_step) + (pack * kPack))));
  });
}

template <class T>
__device__ void StoreBlanks(const Mat<T>& out) {
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < out.rows; i += static_cast<int>(blockDim.x)) {
#pragma unroll 1
    for (int j = 0; j < out.cols; ++j) out(i, j) = Blank<T>();
  }
}

}  // namespace linalgd::cuda
