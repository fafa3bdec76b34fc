// A product of two squares in shared memory, which a warp sums in its registers.
#pragma once

#include <algorithm>

#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/tensor_cores.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

// It has kHeight rows and 32 columns. Each lane has a few rows of a few columns, spread as the
// tensor cores have them: the rows in pairs, and all eight apart.
template <class T, int kHeight>
class SquareProduct {
 public:
  // Between the columns of the left factor, and between the rows of the right one.
  static constexpr int kLeftStep = kHeight + Pack<T>::kSize;
  static constexpr int kRightStep = kWarp + 1;

  // Adds `length` columns of `left` times as many rows of `right`, or of its conjugate.
  __device__ void Add(const T* left, const T* right, int length, bool conjugate) {
    right += FirstCol();
    int k = 0;
    if constexpr (kHasTensorCores<T>) {
#pragma unroll 2
      for (; k + kDepth <= length; k += kDepth) {
        const int own = k + static_cast<int>(threadIdx.x % kDepth);
        AddFour(left + (own * kLeftStep) + FirstCol(), right + (own * kRightStep));
      }
    }
#pragma unroll(kHasTensorCores<T> ? 1 : 4)
    for (; k < length; ++k)
      AddOne(left + (k * kLeftStep) + FirstRow(), right + (k * kRightStep), conjugate);
  }

  // Calls visit(i, j, sum) for each of the lane's entries.
  template <class Visit>
  __device__ void Each(Visit visit) const {
#pragma unroll
    for (int c = 0; c < kCols; ++c) {
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        visit(FirstRow() + (r / 2 * kApart) + (r % 2), FirstCol() + (c * kApart), sums_[c][r]);
    }
  }

 private:
  static constexpr int kApart = 8;
  static constexpr int kDepth = 4;  // Of a product on the tensor cores.
  static constexpr int kCols = kWarp / kApart;
  static constexpr int kRows = 2 * kHeight / kApart;

  struct alignas(std::min(2 * sizeof(T), sizeof(Pack<T>))) Pair {
    T at[2];
  };

  __device__ static int FirstRow() { return static_cast<int>(2 * (threadIdx.x % kDepth)); }
  __device__ static int FirstCol() { return static_cast<int>(threadIdx.x % kWarp / kDepth); }

  __device__ void AddOne(const T* column, const T* row, bool conjugate) {
    T factors[kCols];
#pragma unroll
    for (int c = 0; c < kCols; ++c)
      factors[c] = -(conjugate ? Conj(row[c * kApart]) : row[c * kApart]);
#pragma unroll
    for (int r = 0; r < kRows; r += 2) {
      const Pair pair = *reinterpret_cast<const Pair*>(column + (r / 2 * kApart));
#pragma unroll
      for (int e = 0; e < 2 * kCols; ++e) {
        T& sum = sums_[e / 2][r + (e % 2)];
        sum = MinusProduct(sum, pair.at[e % 2], factors[e / 2]);
      }
    }
  }

  // The tensor cores form the transpose.
  __device__ void AddFour(const T* column, const T* row) {
#pragma unroll
    for (int r = 0; r < kRows; r += 2) {
#pragma unroll
      for (int c = 0; c < kCols; c += 2) {
        AddOnTensorCores(row[c * kApart], row[(c + 1) * kApart], column[r / 2 * kApart],
                         sums_[c] + r, sums_[c + 1] + r);
      }
    }
  }

  T sums_[kCols][kRows] = {};
};

}  // namespace linalgd::cuda
