#pragma once

#include <cstddef>

#include "backend/cuda/kernels/common/warp.cuh"

namespace linalgd::cuda {

// DynamicShared(), in a register. Otherwise the compiler asks the hardware for it in every step.
// All lanes of the warp must call this.
__device__ inline std::byte* HeldShared() {
#ifdef __CUDA_ARCH__
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(DynamicShared()));
  return static_cast<std::byte*>(__cvta_shared_to_generic(FromLane(0, address)));
#else
  return DynamicShared();
#endif
}

}  // namespace linalgd::cuda
