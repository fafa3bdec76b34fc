// A product on the tensor cores of Hopper, which in float64 round as a fused product does. Other
// cards gain nothing by theirs, and they and the emulator take plain arithmetic.
#pragma once

#include <type_traits>

#include "backend/cuda/kernels/common/launch.cuh"

namespace linalgd::cuda {

#if __CUDA_ARCH__ == 900
template <class T>
inline constexpr bool kHasTensorCores = std::is_same_v<T, double>;
#else
template <class T>
inline constexpr bool kHasTensorCores = false;
#endif

// Adds a 16 x 4 matrix times a 4 x 8 one to a 16 x 8 one, all spread over a warp. With g = lane / 4
// and t = lane % 4, a lane has a(g, t), a(g + 8, t), b(t, g), and columns 2 t and 2 t + 1 of rows g
// and g + 8 of the sum.
template <class T>
__device__ void AddOnTensorCores(T upper_a, T lower_a, T b, T* upper_sums, T* lower_sums) {
  static_assert(kHasTensorCores<T>);
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(upper_sums[0]), "+d"(upper_sums[1]), "+d"(lower_sums[0]), "+d"(lower_sums[1])
      : "d"(upper_a), "d"(lower_a), "d"(b));
}

}  // namespace linalgd::cuda
