// Products of small matrices, on which cuBLAS leaves most of the memory's bandwidth unused.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"
#include "core/options.h"

namespace linalgd::cuda {

// c = alpha op(a) op(b) + beta c. With beta at 0, c is not read.
template <class T>
struct GemmArgs {
  Transpose trans_a;
  Transpose trans_b;
  T alpha;
  Stack<T> a;
  Stack<T> b;
  T beta;
  Stack<T> c;
};

// Returns false, having done nothing, if the matrices are not small.
template <class T>
bool TryGemm(Context& context, const GemmArgs<T>& args);

}  // namespace linalgd::cuda
