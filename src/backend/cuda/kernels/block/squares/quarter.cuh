// A quarter is 16 x 16 entries of a matrix in a warp's registers, spread as the tensor cores have
// them. The warps of a block share out a square matrix that lies by rows in shared memory.
#pragma once

#include <algorithm>

#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/tensor_cores.cuh"
#include "backend/cuda/kernels/common/warp.cuh"

namespace linalgd::cuda {

inline constexpr int kQuarterSide = 16;

LINALGD_HD inline int QuartersFor(int order) { return (order + kQuarterSide - 1) / kQuarterSide; }

// Where a thread's entries lie in each matrix. The matrices are padded to whole quarters.
struct QuarterPlace {
  // The terms of one product on the tensor cores. As many spare entries spread rows over the banks.
  static constexpr int kDepth = 4;
  static constexpr int kApart = kQuarterSide / 2;

  int order;
  int step;
  int top;  // Of the warp's quarter.
  int left;

  LINALGD_HD static int StepFor(int order) { return (QuartersFor(order) * kQuarterSide) + kDepth; }
  LINALGD_HD static int AreaFor(int order) { return StepFor(order) * (StepFor(order) - kDepth); }
  __device__ static QuarterPlace Mine(int order) {
    const int warp = WarpOfThread();
    const int across = QuartersFor(order);
    return {order, StepFor(order), warp / across * kQuarterSide, warp % across * kQuarterSide};
  }

  // A lane has four pairs of neighbours.
  __device__ int Row(int pair) const {
    return top + (LaneOfThread() / kDepth) + (pair / 2 * kApart);
  }
  __device__ int Col(int pair) const {
    return left + (2 * (LaneOfThread() % kDepth)) + (pair % 2 * kApart);
  }
};

template <class T>
class Quarter {
 public:
  __device__ explicit Quarter(const QuarterPlace& place) : place_(place) {}

  // Calls visit(i, j, entry) for each of the lane's entries.
  template <class Visit>
  __device__ void Each(Visit visit) {
#pragma unroll
    for (int e = 0; e < 2 * kPairs; ++e)
      visit(place_.Row(e / 2), place_.Col(e / 2) + (e % 2), pairs_[e / 2].at[e % 2]);
  }

  __device__ void Read(T* from) {
#pragma unroll
    for (int p = 0; p < kPairs; ++p) pairs_[p] = PairOf(from, place_.Row(p), p);
  }
  __device__ void Write(T* to) const {
#pragma unroll
    for (int p = 0; p < kPairs; ++p) PairOf(to, place_.Row(p), p) = pairs_[p];
  }

  __device__ void AddMultiple(T* matrix, Real<T> factor) {
#pragma unroll
    for (int p = 0; p < kPairs; ++p) {
      const Pair pair = PairOf(matrix, place_.Row(p), p);
#pragma unroll
      for (int e = 0; e < 2; ++e) pairs_[p].at[e] = pairs_[p].at[e] + (pair.at[e] * factor);
    }
  }

  __device__ void AddProduct(T* a, T* b) {
    T* upper = a + (place_.Row(0) * place_.step);
    T* lower = a + (place_.Row(2) * place_.step);
    if constexpr (kHasTensorCores<T>) {
      const int own = LaneOfThread() % kDepth;
      b += (own * place_.step) + place_.left + (LaneOfThread() / kDepth);
#pragma unroll 2
      for (int k = 0; k < place_.order; k += kDepth, b += kDepth * place_.step) {
#pragma unroll
        for (int p = 0; p < 2; ++p) {
          AddOnTensorCores(upper[k + own], lower[k + own], b[p * QuarterPlace::kApart],
                           pairs_[p].at, pairs_[p + 2].at);
        }
      }
    } else {
#pragma unroll 1
      for (int k = 0; k < place_.order; k += Pack<T>::kSize)
        AddTerms({PackAt(upper + k), PackAt(lower + k)}, b + (k * place_.step));
    }
  }

 private:
  static constexpr int kPairs = 4;
  static constexpr int kDepth = QuarterPlace::kDepth;

  struct alignas(std::min(2 * sizeof(T), sizeof(Pack<T>))) Pair {
    T at[2];
  };

  __device__ Pair& PairOf(T* matrix, int row, int pair) const {
    return *reinterpret_cast<Pair*>(matrix + (row * place_.step) + place_.Col(pair));
  }

  __device__ void AddTerms(const Pack<T> (&of_a)[2], T* b) {
#pragma unroll
    for (int k = 0; k < Pack<T>::kSize; ++k) {
      const Pair of_b[2] = {PairOf(b, k, 0), PairOf(b, k, 1)};
#pragma unroll
      for (int e = 0; e < 2 * kPairs; ++e) {
        T& sum = pairs_[e / 2].at[e % 2];
        sum = MinusProduct(sum, -of_a[e / 4].at[k], of_b[e / 2 % 2].at[e % 2]);
      }
    }
  }

  QuarterPlace place_;
  Pair pairs_[kPairs] = {};
};

}  // namespace linalgd::cuda
