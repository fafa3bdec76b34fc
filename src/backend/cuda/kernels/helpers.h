// Small kernels that the library wrappers need.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Helpers {
 public:
  // The address of each matrix, in device memory.
  static T** Addresses(Context& context, Stack<T> stack);
};

}  // namespace linalgd::cuda
