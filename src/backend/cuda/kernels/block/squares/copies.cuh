// Moves a square of up to 32 rows and columns between device and shared memory. Its steps may be
// long or negative.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/cuda/kernels/block/copies.cuh"

namespace linalgd::cuda {

template <class T>
struct FarSquare {
  T* data;
  int64_t row_step;
  int64_t col_step;
};

template <class T>
__device__ FarSquare<T> SquareAt(const Stack<T>& stack, T* matrix, int64_t i = 0, int64_t j = 0) {
  return {matrix + (i * stack.row_step) + (j * stack.col_step), stack.row_step, stack.col_step};
}

// Calls move(size, near, far, far's step) for batches of entries, where `size` is a constant.
// `warps` warps share the work, with neighbouring lanes at neighbouring entries of `far`.
template <class T, class Move>
__device__ void MoveSquare(Mat<T> near, FarSquare<T> far, int warp, int warps, Move move) {
  constexpr int kBatch = 8;
  if (far.col_step != 1 && far.col_step != -1) {
    near = near.Transposed();
    Swap(far.row_step, far.col_step);
  }
  const int together = near.cols > kWarp / 2 ? 1 : 2;
  const int place = LaneOfThread() & ((together == 1 ? kWarp : kWarp / 2) - 1);
  const int line = (warp * together) + (place == LaneOfThread() ? 0 : 1);
  const int stride = warps * together;
  Vec<T> places{&near(line, place), near.row_step * stride};
  T* entry = far.data + (line * far.row_step) + (place * far.col_step);
  const int64_t step = stride * far.row_step;
  int left = place < near.cols ? near.rows - line : 0;
#pragma unroll 1
  for (; left > (kBatch - 1) * stride; left -= kBatch * stride, entry += kBatch * step) {
    move(std::integral_constant<int, kBatch>(), places, entry, step);
    places = places.From(kBatch);
  }
#pragma unroll 1
  for (; left > 0; left -= stride, entry += step) {
    move(std::integral_constant<int, 1>(), places, entry, step);
    places = places.From(1);
  }
}

// AwaitCopies() waits for it.
template <class T>
__device__ void StartSquare(const Mat<T>& to, FarSquare<T> from, int warp = 0, int warps = 1) {
  MoveSquare(to, from, warp, warps, [](auto size, Vec<T> near, T* far, int64_t step) {
#pragma unroll
    for (int k = 0; k < size; ++k, far += step) StartCopy(&near.Next(), far);
  });
}

template <class T>
__device__ void StoreSquare(const Mat<T>& from, FarSquare<T> to) {
  MoveSquare(from, to, 0, 1, [](auto size, Vec<T> near, T* far, int64_t step) {
    T entries[size.value];
#pragma unroll
    for (T& entry : entries) entry = near.Next();
#pragma unroll
    for (int k = 0; k < size; ++k, far += step) *Settled(far) = entries[k];
  });
}

}  // namespace linalgd::cuda
