// Factorizations and substitutions for matrices too large for shared memory: panels by our kernels,
// and the rest by batched matrix products. Stacks may lie by rows or by columns.
#pragma once

#include "backend/blas_types.h"
#include "backend/cuda/context.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Blocked {
 public:
  explicit Blocked(Context& context) : context_(context) {}

  // The most columns that a panel of an LU may have. It must not be 0 for the rows of `a`.
  int64_t LuWidth(int64_t rows) const;
  void Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos);
  // Zeros above the diagonal stay.
  void Potrf(Stack<T> a, Infos infos);
  void Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos);
  // With `identity`, b must be that and the triangle on the left. Its zeros then cost nothing.
  void Trsm(Triangle triangle, Stack<T> a, Stack<T> b, bool identity = false);

 private:
  struct System;

  int64_t SharedPanelWidth(int64_t rows, int64_t most) const;
  void FactorPanel(const LuArgs<T>& args);
  void Substitute(const System& system, int64_t first, int64_t end);
  // c -= op_a(a) op_b(b).
  void Subtract(Stack<T> a, Stack<T> b, Stack<T> c, Transpose op_a = Transpose::kNo,
                Transpose op_b = Transpose::kNo);

  Context& context_;
};

}  // namespace linalgd::cuda
