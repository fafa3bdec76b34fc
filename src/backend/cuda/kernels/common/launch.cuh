// All that kernels need of nvcc beyond its keywords and intrinsics. The tests' emulator has its own
// version of this file, with which the kernels run on a CPU.
#pragma once

#include <cstddef>
#include <type_traits>

#include "backend/cuda/context.h"

// A parameter that is read where it lies, even if its address is taken.
#define LINALGD_GRID_CONSTANT __grid_constant__

namespace linalgd::cuda {

template <class... Parameters>
void Launch(Context& context, void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  context.Launch(reinterpret_cast<const void*>(kernel), grid, addresses);
}

// The block's `Grid::shared_bytes`.
__device__ inline std::byte* DynamicShared() {
  extern __shared__ __align__(16) std::byte memory[];
  return memory;
}

// The same address in device or host memory. Without this, the compiler works the address out anew
// for each access that has a condition, at a dozen instructions each.
template <class T>
__device__ T* Settled(T* address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

// The hardware's estimate of 1 / sqrt(x) for a normal x, good to 22 bits, or 20 in double.
__device__ inline float EstimateInverseRoot(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline double EstimateInverseRoot(double x) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

}  // namespace linalgd::cuda
