// cuSOLVER's geev (12.0.4 at least) dies of an illegal instruction when a bulge of its QR iteration
// collapses to exact zeros, as it does on a long cycle: a permutation, weighted or shifted. A trace
// of noise in each entry is enough to prevent that. So such matrices are kept from it.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Cycles {
 public:
  // Waits, and returns for each square matrix whether it may hold a long cycle.
  static std::vector<bool> Find(Context& context, Stack<T> a);
};

}  // namespace linalgd::cuda
