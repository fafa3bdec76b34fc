// The lists of pointers that the libraries' batched routines take.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class AddressList {
 public:
  // The address of each matrix, in device memory.
  static T** Of(Context& context, Stack<T> stack);
};

}  // namespace linalgd::cuda
