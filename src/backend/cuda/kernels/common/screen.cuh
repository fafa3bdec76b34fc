#pragma once

#include "backend/scalar.h"

namespace linalgd::cuda {

// Finds NaN and Inf at one instruction for each part, since only they times zero are not zero.
template <class T>
struct Screen {
  Real<T> sum = 0;

  __device__ void See(T x) {
    sum = MultiplyAdd(Re(x), Real<T>(0), sum);
    if (kIsComplex<T>) sum = MultiplyAdd(Im(x), Real<T>(0), sum);
  }
  __device__ bool failed() const { return sum != 0; }
};

}  // namespace linalgd::cuda
