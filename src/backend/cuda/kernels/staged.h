// Eigenvalues and singular values in stages, for batches of matrices too large for one fused
// kernel. A matrix that does not converge gets the `infos` kInfoDoubtful and raises the context's
// doubt.
#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/spectral.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// The methods are those of routines/primitives.h. They return false, having done nothing, if a
// block's shared memory is too small for the order.
template <class T>
class Staged {
 public:
  explicit Staged(Context& context) : context_(context) {}

  bool Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos);
  bool HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos);
  // It serves GesvdSubset too.
  bool Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos);

 private:
  Context& context_;
};

// As TryEig, for a matrix of which a block's shared memory need hold only some columns.
template <class T>
bool TryStagedEig(Context& context, const EigArgs<T>& args);

}  // namespace linalgd::cuda
