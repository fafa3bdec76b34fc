// LAPACK's unblocked factorizations with a block of threads for each column-major matrix. They
// stand in where cuBLAS's batched routines lack a shape or are not safe.
#pragma once

#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Unblocked {
 public:
  static void Getrf(Context& context, Stack<T> a, Stack<int32_t> pivots, Status status);
  static void Geqrf(Context& context, Stack<T> a, Stack<T> tau);
};

}  // namespace linalgd::cuda
