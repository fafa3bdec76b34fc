#pragma once

#include <limits>

#include "backend/cuda/kernels/common/launch.cuh"

namespace linalgd::cuda {

// Of a normal number's exponent.
template <class R>
__device__ R PowerOfTwo(int exponent) {
  const int biased = exponent + std::numeric_limits<R>::max_exponent - 1;
  return sizeof(R) == sizeof(float) ? __uint_as_float(biased << 23)
                                    : __hiloint2double(biased << 20, 0);
}

}  // namespace linalgd::cuda
