// Factorizations of matrices too large for shared memory: panels by our kernels, and the rest by
// batched matrix products.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// The methods return false, having done nothing, if not even a narrow panel fits.
template <class T>
class Blocked {
 public:
  explicit Blocked(Context& context) : context_(context) {}

  bool Getrf(Stack<T> a, Stack<int32_t> pivots, Status status);
  bool Potrf(Stack<T> a, Status status);

 private:
  int64_t PanelWidth(int64_t rows, int64_t most) const;

  Context& context_;
};

}  // namespace linalgd::cuda
