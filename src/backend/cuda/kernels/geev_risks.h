// Finds the matrices with which cuSOLVER's geev (12.0.4 at least) is known to fault.
#pragma once

#include <vector>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class GeevRisks {
 public:
  // Whether each square matrix may hold a long cycle: a permutation, weighted or shifted. A bulge
  // of the QR iteration can then collapse to exact zeros, and geev dies of an illegal instruction.
  // A trace of noise in each entry is enough to prevent that. It waits.
  static std::vector<bool> Find(Context& context, Stack<T> a);
};

}  // namespace linalgd::cuda
