// The stages of the eigenproblem and the SVD of matrices too large for one fused kernel: reflectors
// reduce a matrix to a real band, divide and conquer solves that, and the reflectors take its
// vectors back. Stacks are column-major and have no map.
#pragma once

#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/stack.h"
#include "core/shape.h"

namespace linalgd::cuda {

// A reduction reads this many columns at a time. So its matrix is padded with zeros to a multiple
// of as many rows and columns.
inline constexpr int kSweptColumns = 8;

// A symmetric tridiagonal or an upper bidiagonal matrix. e(k) lies between d(k) and d(k + 1), and
// `e` is as long as `d`, with a spare last entry.
template <class R>
struct Diagonals {
  Stack<R> d;
  Stack<R> e;
};

// Q = H(n - 1) ... H(1) H(0), where H(k) = I - tau(k) v v^H. Column k of `v` holds all of that v,
// which is zero below row k.
template <class T>
struct UpperReflectors {
  Stack<T> v;
  Stack<T> tau;
};

// With the padding that a reduction needs.
template <class T>
UpperReflectors<T> NewReflectors(Context& context, int64_t count, int64_t n) {
  const int64_t padded = CeilDiv(n, kSweptColumns) * kSweptColumns;
  return {
      Stack<T>::ColumnMajor(NewArray<T>(context, count * padded * padded), count, padded, padded),
      Stack<T>::ColumnMajor(NewArray<T>(context, count * n), count, n, 1)};
}

// Both find A in q.v, whole. It must be normalized, since what is far below 1 may be dropped. They
// stop at the leading block that InRegisters can finish.
template <class T>
class Reduction {
 public:
  static bool Fits(const Context& context, int64_t n);
  // A = Q band Q^H.
  static void Tridiagonalize(Context& context, UpperReflectors<T> q, Diagonals<Real<T>> band);
  // A = Q band^T P^H.
  static void Bidiagonalize(Context& context, UpperReflectors<T> q, UpperReflectors<T> p,
                            Diagonals<Real<T>> band);
};

template <class R>
class DivideAndConquer {
 public:
  static bool Fits(const Context& context, int64_t n);
  // Both give the values in no order, and take absent vectors. The bidiagonal matrix is
  // left diag(values) right^T.
  static void Tridiagonal(Context& context, Diagonals<R> band, Stack<R> values, Stack<R> vectors,
                          Infos infos);
  static void Bidiagonal(Context& context, Diagonals<R> band, Stack<R> values, Stack<R> left,
                         Stack<R> right, Infos infos);
};

template <class T>
class BackTransformation {
 public:
  // Overwrites c with Q c. A sum down a column is taken in runs of `terms`, if that is given. The
  // rounding errors of many equal terms all go one way, and so grow with the length of a run.
  static void Run(Context& context, UpperReflectors<T> q, Stack<T> c, int64_t terms = 0);
};

// Faster forms of three stages, for small orders.
template <class T>
class InRegisters {
 public:
  static constexpr int kLargestOrder = sizeof(T) < 16 ? 64 : 32;

  // `a` may be the leading block of q.v.
  static void Tridiagonalize(Context& context, Stack<T> a, UpperReflectors<T> q,
                             Diagonals<Real<T>> band);
  static void Bidiagonalize(Context& context, Stack<T> a, UpperReflectors<T> q,
                            UpperReflectors<T> p, Diagonals<Real<T>> band);
  static void BackTransform(Context& context, UpperReflectors<T> q, Stack<T> c);
};

}  // namespace linalgd::cuda
