// What the routines ask of a GPU, as routines/primitives.h states it. Each method chooses among our
// kernels, blocked methods and the libraries.
#pragma once

#include "backend/blas_types.h"
#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Primitives {
 public:
  explicit Primitives(Context& context) : context_(context) {}

  bool FactorsByRows(Stack<T> a) const;
  // Whether an LU that strips do not take is faster in panels than in one kernel.
  bool PrefersPanelsForLu(Stack<T> a) const;
  bool Copy(Stack<T> from, Stack<T> to, Pattern pattern, Stack<int32_t> rows_from, Infos screen);

  void Trsm(Triangle triangle, Stack<T> a, Stack<T> b);
  bool TrsmOfIdentity(Triangle triangle, Stack<T> a, Stack<T> b);
  void Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
            Stack<T> c);

  bool Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos);
  void Potrf(Stack<T> a, Infos infos);
  bool Gecon(Stack<T> a, Stack<T> lu, Stack<Real<T>> rcond);
  void Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos);
  bool Geqp3(Stack<T> a, Stack<T> tau, Stack<int32_t> order);
  bool Geqrf(Stack<T> a, Stack<T> tau);
  bool Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c);

  void Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos);
  bool HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos);
  void Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos);
  bool Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos);
  bool GesvdSubset(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos);

 private:
  Context& context_;
};

}  // namespace linalgd::cuda
