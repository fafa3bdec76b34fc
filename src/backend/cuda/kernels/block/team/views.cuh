// One vector or matrix, in shared or device memory, with 32-bit steps of either sign. The loops
// here are those of one thread.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
struct Vec {
  T* data = nullptr;
  int step = 0;

  __device__ T& operator[](int i) const { return data[i * step]; }
  __device__ Vec From(int i) const { return {data + (i * step), step}; }
  // The first entry, which it then leaves behind. This costs less than indexing.
  __device__ T& Next() {
    T& first = *data;
    data += step;
    return first;
  }
  // Entries `last`, `last` - 1 and so on.
  __device__ Vec BackFrom(int last) const { return {data + (last * step), -step}; }
};

template <class T>
struct Mat {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;
  int row_step = 0;
  int col_step = 0;
  bool spilled = false;  // It did not fit in shared memory.

  __device__ T& operator()(int i, int j) const { return data[(i * row_step) + (j * col_step)]; }
  __device__ Vec<T> Col(int j) const { return {data + (j * col_step), row_step}; }
  __device__ Vec<T> Row(int i) const { return {data + (i * row_step), col_step}; }
  __device__ Mat Block(int i, int j, int height, int width) const {
    return {data + (i * row_step) + (j * col_step), height, width, row_step, col_step, spilled};
  }
  __device__ Mat From(int i, int j) const { return Block(i, j, rows - i, cols - j); }
  __device__ Mat Transposed() const { return {data, cols, rows, col_step, row_step, spilled}; }
  __device__ Mat RowsReversed() const {
    return {Row(rows - 1).data, rows, cols, -row_step, col_step, spilled};
  }
  // With both axes reversed, which makes an upper triangle a lower one.
  __device__ Mat Reversed() const {
    return RowsReversed().Transposed().RowsReversed().Transposed();
  }
};

template <class T>
__device__ Mat<T> ViewOf(const Stack<T>& stack, int64_t b) {
  return {stack.Matrix(b), static_cast<int>(stack.rows), static_cast<int>(stack.cols),
          static_cast<int>(stack.row_step), static_cast<int>(stack.col_step)};
}

// Calls step(size) for batches that together cover n entries, where `size` is a constant, so that
// each has all its loads in flight at once. A lone warp pays dearly for a branch, hence no loop of
// single entries at the end.
template <int kLargest, class Step>
__device__ void InBatchesOf(int n, Step step) {
#pragma unroll 1
  for (; n >= kLargest; n -= kLargest) step(std::integral_constant<int, kLargest>());
  if (kLargest > 4 && n >= 4) step(std::integral_constant<int, 4>());
  if (n > 0 && (n & 2) != 0) step(std::integral_constant<int, 2>());
  if (n > 0 && (n & 1) != 0) step(std::integral_constant<int, 1>());
}

template <class T>
inline constexpr int kBatchOf = sizeof(T) < 16 ? 8 : 4;

template <bool kConjugate, class T>
__device__ T ConjIf(T x) {
  return kConjugate ? Conj(x) : x;
}

template <bool kConjugateX = false, class T>
__device__ T Dot(Vec<T> x, Vec<T> y, int n) {
  T sums[2] = {};
  InBatchesOf<kBatchOf<T>>(n, [&](auto size) {
#pragma unroll
    for (int k = 0; k < size; ++k) {
      sums[k % 2] = MinusProduct(sums[k % 2], -ConjIf<kConjugateX>(x.Next()), y.Next());
    }
  });
  return sums[0] + sums[1];
}

// Sets y[i] to value(y[i], others[i]...) for i < n. The compiler cannot know that a store leaves
// the next load alone, so a batch of values is found before any is stored.
template <class T, class Value, class... Others>
__device__ void Update(Vec<T> y, int n, Value value, Vec<Others>... others) {
  InBatchesOf<sizeof...(Others) < 2 ? kBatchOf<T> : 4>(n, [&](auto size) {
    T values[size.value];
    T* places[size.value];
#pragma unroll
    for (int k = 0; k < size; ++k) {
      places[k] = &y.Next();
      values[k] = value(*places[k], others.Next()...);
    }
#pragma unroll
    for (int k = 0; k < size; ++k) *places[k] = values[k];
  });
}

}  // namespace linalgd::cuda
