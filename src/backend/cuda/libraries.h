// cuBLAS and cuSOLVER, for what our kernels do not take. routines/primitives.h states the
// contracts.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/blas_types.h"
#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
class Cublas {
 public:
  explicit Cublas(Context& context) : context_(context) {}

  // One matrix at a time, so the stacks must have no tables.
  void Trsm(Triangle triangle, Stack<T> a, Stack<T> b);
  void Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
            Stack<T> c);

 private:
  Context& context_;
};

// One matrix at a time. cuBLAS's batched QR and complex LU square their entries, which underflows.
template <class T>
class Factorizations {
 public:
  explicit Factorizations(Context& context) : context_(context) {}

  bool Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos);
  void Potrf(Stack<T> a, Infos infos);
  void Geqrf(Stack<T> a, Stack<T> tau);
  bool Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c);

 private:
  Context& context_;
};

template <class T>
class Eigensolvers {
 public:
  explicit Eigensolvers(Context& context) : context_(context) {}

  void Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos);
  void Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos, const std::vector<bool>& skipped);
  void Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos);

 private:
  void BatchedHeevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos);

  Context& context_;
};

}  // namespace linalgd::cuda
