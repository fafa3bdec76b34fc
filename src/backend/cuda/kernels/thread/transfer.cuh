// What the tiny kernels share. A thread keeps a whole matrix in registers, padded to order N, and a
// warp moves its 32 neighbouring matrices through shared memory, so that it reads and writes device
// memory in whole lines.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/stack.h"
#include "core/shape.h"

namespace linalgd::cuda {

inline constexpr int kTinyThreads = 64;

class Transfer {
 public:
  // For the matrices `a`, and others that are no larger than they, or with `squares` than a square
  // of their longer side.
  template <class T>
  static Grid GridFor(const Stack<T>& a, bool squares = true) {
    return {CeilDiv(a.count, kTinyThreads), kTinyThreads,
            kTinyThreads / kWarp * WarpBytes(a, squares)};
  }

  // A lane beyond the end of the batch repeats the last matrix, and stores nothing.
  template <class T>
  __device__ explicit Transfer(const Stack<T>& a, bool squares = true)
      : lane_(threadIdx.x % kWarp),
        first_((int64_t{blockIdx.x} * kTinyThreads) + threadIdx.x - lane_),
        count_(static_cast<int>(std::min<int64_t>(a.count - first_, +kWarp))),
        buffer_(DynamicShared() + (threadIdx.x / kWarp * WarpBytes(a, squares))) {}

  __device__ bool is_idle() const { return count_ <= 0; }

  // The padding is 0, or `diagonal` on the diagonal.
  template <class T, int kRows, int kCols>
  __device__ void Load(const Stack<T>& from, T (&a)[kRows][kCols], T diagonal = T(0)) const {
    const int rows = static_cast<int>(from.rows);
    const int cols = static_cast<int>(from.cols);
    const T* source = from.data + (first_ * rows * cols) + lane_;
    const int left = (count_ * rows * cols) - lane_;
#pragma unroll
    for (int k = 0; k < kRows * kCols; ++k) {
      if (k * kWarp < left) a[k / kCols][k % kCols] = source[k * kWarp];
    }
#pragma unroll
    for (int k = 0; k < kRows * kCols; ++k) {
      if (k * kWarp < left) InLine<T>(k) = a[k / kCols][k % kCols];
    }
    __syncwarp();
    const int own = min(lane_, count_ - 1) * rows * cols;
#pragma unroll
    for (int k = 0; k < kRows * kCols; ++k) {
      const int i = k / kCols;
      const int j = k % kCols;
      a[i][j] = i < rows && j < cols ? At<T>(own + (i * cols) + j) : (i == j ? diagonal : T(0));
    }
    __syncwarp();
  }

  // Entry (i, column(j)) gets value(i, j), or a blank if the matrix has `failed`.
  template <int kRows, int kCols, class T, class Value, class Column>
  __device__ void Store(const Stack<T>& to, bool failed, Value value, Column column) const {
    const int rows = static_cast<int>(to.rows);
    const int cols = static_cast<int>(to.cols);
    const int own = lane_ * rows * cols;
#pragma unroll
    for (int k = 0; k < kRows * kCols; ++k) {
      const int i = k / kCols;
      const int j = k % kCols;
      if (i < rows && j < cols) At<T>(own + (i * cols) + column(j)) = value(i, j);
    }
#pragma unroll 1
    for (int k = 0; failed && k < rows * cols; ++k) At<T>(own + k) = Blank<T>();
    __syncwarp();
    T* target = to.data + (first_ * rows * cols) + lane_;
    const int left = (count_ * rows * cols) - lane_;
#pragma unroll
    for (int k = 0; k < kRows * kCols; ++k) {
      if (k * kWarp < left) target[k * kWarp] = InLine<T>(k);
    }
    __syncwarp();
  }
  template <int kRows, int kCols, class T, class Value>
  __device__ void Store(const Stack<T>& to, bool failed, Value value) const {
    Store<kRows, kCols>(to, failed, value, [](int j) { return j; });
  }

  template <class T>
  __device__ void StoreNumber(const Stack<T>& to, T value) const {
    if (lane_ < count_) to.data[first_ + lane_] = value;
  }

 private:
  template <class T>
  LINALGD_HD static int WarpBytes(const Stack<T>& a, bool squares) {
    const auto side = static_cast<int>(std::max(a.rows, a.cols));
    const int entries = squares ? side * side : static_cast<int>(a.rows * a.cols);
    return (((kWarp + 1) * entries * int{sizeof(T)}) + 15) & ~15;
  }

  // A gap after each 32 entries spreads the threads' matrices over the banks.
  template <class T>
  __device__ T& At(unsigned place) const {
    return reinterpret_cast<T*>(buffer_)[place + (place / kWarp)];
  }
  template <class T>
  __device__ T& InLine(int line) const {
    return reinterpret_cast<T*>(buffer_)[(line * (kWarp + 1)) + lane_];
  }

  int lane_;
  int64_t first_;
  int count_;
  std::byte* buffer_;
};

template <class T, int kRows, int kCols>
__device__ bool AllFinite(const T (&a)[kRows][kCols]) {
  bool finite = true;
#pragma unroll
  for (int k = 0; k < kRows * kCols; ++k) finite &= IsFinite(a[k / kCols][k % kCols]);
  return finite;
}

// Whether the matrices are row-major, one after the other.
template <class T>
bool IsDense(const Stack<T>& a) {
  return a.map.is_identity() && a.col_step == 1 && a.row_step == a.cols &&
         a.matrix_step == a.rows * a.cols;
}

// Calls `launch(std::integral_constant<int, N>, grid)` for the least N that fits, or
// returns false. A complex matrix of order 8 would take more registers than there are.
template <class T, class Launcher>
bool LaunchTiny(const Stack<T>& a, Launcher launch) {
  constexpr int kLargest = kIsComplex<T> ? 4 : 8;
  const int64_t order = std::max(a.rows, a.cols);
  if (order > kLargest || !IsDense(a)) return false;
  const Grid grid = Transfer::GridFor(a);
  if (order <= 4) {
    launch(std::integral_constant<int, 4>(), grid);
  } else {
    launch(std::integral_constant<int, kLargest>(), grid);
  }
  return true;
}

}  // namespace linalgd::cuda
