// Products on the tensor cores of Hopper, which in float64 round as a fused product does. Other
// cards take plain arithmetic. The tests' emulator has its own version of this file.
#pragma once

#include <algorithm>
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

// Whether the code that this card runs has them.
inline bool UsesTensorCores(const Context& context) {
  constexpr int kCompiledFor[] = {__CUDA_ARCH_LIST__};
  return context.is_hopper() && std::ranges::count(kCompiledFor, 900) > 0;
}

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

// The same for the upper 8 rows alone.
template <class T>
__device__ void AddOnTensorCores(T a, T b, T* sums) {
  if constexpr (kHasTensorCores<T>) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"(a), "d"(b));
  } else {
    __trap();
  }
}

// Adds a 16 x 8 matrix times an 8 x 8 one, of whose entries only the leading 11 bits count. A lane
// has a(g, t), a(g + 8, t), a(g, t + 4), a(g + 8, t + 4), b(t, g), b(t + 4, g), and the sums as
// above.
__device__ inline void AddShortOnTensorCores([[maybe_unused]] const float (&a)[4],
                                             [[maybe_unused]] float upper_b,
                                             [[maybe_unused]] float lower_b,
                                             [[maybe_unused]] float (&sums)[4]) {
#if __CUDA_ARCH__ == 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(upper_b)), "r"(__float_as_uint(lower_b)));
#else
  __trap();
#endif
}

}  // namespace linalgd::cuda
