// OpenBLAS, matrix by matrix. routines/primitives.h states the contracts.
#pragma once

#include <cstdint>
#include <string>

#include "backend/blas_types.h"
#include "backend/stack.h"

namespace linalgd::cpu {

class Device;

template <class T>
class Lapack {
 public:
  explicit Lapack(Device& /*device*/) {}

  static bool FactorsByRows(Stack<T> /*a*/) { return false; }
  static bool Copy(Stack<T> /*from*/, Stack<T> /*to*/, Pattern /*pattern*/,
                   Stack<int32_t> /*rows_from*/, Infos /*screen*/) {
    return false;
  }

  static void Trsm(Triangle triangle, Stack<T> a, Stack<T> b);
  static bool TrsmOfIdentity(Triangle /*triangle*/, Stack<T> /*a*/, Stack<T> /*b*/) {
    return false;
  }
  static void Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
                   Stack<T> c);
  static bool Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos);
  static void Potrf(Stack<T> a, Infos infos);
  // The routines' own methods are more accurate than these two of LAPACK's.
  static bool Gecon(Stack<T> /*a*/, Stack<T> /*lu*/, Stack<Real<T>> /*rcond*/) { return false; }
  static bool Geqp3(Stack<T> /*a*/, Stack<T> /*tau*/, Stack<int32_t> /*order*/) { return false; }
  static void Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos);
  static bool Geqrf(Stack<T> a, Stack<T> tau);
  // LAPACK's is the same blocked method as the routines' own.
  static bool Ormqr(Stack<T> /*h*/, Stack<T> /*tau*/, Apply /*apply*/, Stack<T> /*c*/) {
    return false;
  }
  static void Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos);
  static bool HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos);
  static void Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos);
  static bool Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos);
  // LAPACK's gesvdx finds its vectors by inverse iteration, which is less accurate than the whole.
  static bool GesvdSubset(Stack<T> /*a*/, Stack<Real<T>> /*s*/, Stack<T> /*u*/, Stack<T> /*vh*/,
                          Infos /*infos*/) {
    return false;
  }
};

// Call once, before anything else here.
void InitializeLapack();
// How many threads one call may use, for the whole process.
void SetLapackThreads(int threads);
std::string LapackVersion();

}  // namespace linalgd::cpu
