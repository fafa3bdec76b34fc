// The routines in this folder are written once, for four types and for any Device. A Device has:
//
//   std::byte* Allocate(bytes)      scratch memory, freed when the task ends
//   Download(host, device, bytes)   waits for queued work
//   Upload(device, host, bytes)
//   ForEach(count, rows, cols, f)   calls f(b, i, j) in any order, possibly all at once
//   ForEachIf(count, length, wanted, f)
//                                   calls f(b, k) for k < length, where wanted(b), which is rare
//   Move<T>(count, rows, cols, crosswise, read, write)
//                                   calls write(b, i, j, read(b, i, j)). What is written is
//                                   contiguous along i; what is read too, or along j if crosswise
//   Reduce(count, length, start, term, join, finish)
//                                   calls finish(b, the join of term(b, k) over k < length)
//   Distrust()                      notes that the answer should be checked
//   kFactorsSingularMatrices        whether its LU of a singular matrix can be trusted
//   kHasLapacksEigensolvers         if not, their input and their answers need guarding
//   Primitives<T>                   the products and factorizations, made from the device
//
// The functions here are the only callers of those. They take finite stacks, accept empty ones, and
// set a `infos`, which starts as zeros, to LAPACK's `info`. Stacks lie by columns, unless
// FactorsByRows() lets a matrix, and what is computed with it, lie by rows.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "backend/blas_types.h"
#include "backend/joins.h"
#include "backend/stack.h"
#include "core/checking.h"

namespace linalgd::routines {

template <class T, class Device>
Stack<T> NewStack(Device& device, int64_t count, int64_t rows, int64_t cols = 1) {
  std::byte* memory = device.Allocate(count * rows * cols * static_cast<int64_t>(sizeof(T)));
  return Stack<T>::ColumnMajor(reinterpret_cast<T*>(memory), count, rows, cols);
}

template <class T>
bool LiesByRows(const Stack<T>& a) {
  return a.col_step < a.row_step;
}

template <class T, class Device>
Stack<T> NewStack(Device& device, int64_t count, int64_t rows, int64_t cols, bool by_rows) {
  return by_rows ? NewStack<T>(device, count, cols, rows).Transposed()
                 : NewStack<T>(device, count, rows, cols);
}

// Whether matrices of this shape and number are better factored as they lie in a tensor.
template <class Device, class T>
bool FactorsByRows(Device& device, Stack<T> a) {
  return typename Device::template Primitives<T>(device).FactorsByRows(a);
}

// A device's quick way for the plainest of the copies in staging.h, which returns false for others.
template <class Device, class T>
bool CopyQuickly(Device& device, Stack<T> from, Stack<T> to, Pattern pattern,
                 Stack<int32_t> rows_from = {}, Infos screen = {}) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return
        typename Device::template Primitives<T>(device).Copy(from, to, pattern, rows_from, screen);
  }
}

// Fills a stack with zeros, and its diagonals with `diagonal`.
template <class Device, class T>
void Clear(Device& device, Stack<T> a, T diagonal = T(0)) {
  const Pattern nothing{false, false, diagonal == T(0) ? Pattern::kZeros : Pattern::kOnes};
  if ((diagonal == T(0) || diagonal == T(1)) && CopyQuickly(device, a, a, nothing)) return;
  if (LiesByRows(a)) a = a.Transposed();
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    a(b, i, j) = i == j ? diagonal : T(0);
  });
}

template <class T, class Device>
Stack<T> NewIdentity(Device& device, int64_t count, int64_t rows, int64_t cols) {
  const Stack<T> identity = NewStack<T>(device, count, rows, cols);
  Clear(device, identity, T(1));
  return identity;
}

template <class Device>
Infos NewInfos(Device& device, int64_t count) {
  const Infos infos = NewStack<int32_t>(device, count, 1);
  Clear(device, infos);
  return infos;
}

template <class Device>
std::vector<int32_t> Fetch(Device& device, Infos infos) {
  std::vector<int32_t> values(infos.count);
  device.Download(values.data(), infos.data, infos.count * sizeof(int32_t));
  return values;
}

template <class Device>
BatchMap NewMap(Device& device, const std::vector<int32_t>& table) {
  const Infos copy = NewStack<int32_t>(device, std::ssize(table), 1);
  device.Upload(copy.data, table.data(), table.size() * sizeof(int32_t));
  return {.table = copy.data};
}

// Overwrites b with the solution.
template <class Device, class T>
void Trsm(Device& device, Triangle triangle, Stack<T> a, Stack<T> b) {
  if (b.empty()) return;
  if (a.map.is_shared() && !triangle.right && !LiesByRows(b) &&
      b.matrix_step == b.col_step * b.cols) {
    // One triangle for all: their columns lie side by side, as one wide right-hand side.
    b.cols *= b.count;
    a.count = b.count = 1;
  }
  typename Device::template Primitives<T>(device).Trsm(triangle, a, b);
}

// Overwrites x with the inverse of a triangle, which is on the left.
template <class Device, class T>
void InvertTriangle(Device& device, Triangle triangle, Stack<T> a, Stack<T> x) {
  Clear(device, x, T(1));
  if (x.empty() || typename Device::template Primitives<T>(device).TrsmOfIdentity(triangle, a, x))
    return;
  // The inverse is a triangle too. Taken in strips, a large one spares half the work.
  constexpr int64_t kNarrowestStrip = 1024;
  const bool upper = triangle.upper == (triangle.trans == Transpose::kNo);
  for (int64_t order = a.rows; order > 0;) {
    const int64_t width = order < 2 * kNarrowestStrip ? order : order - (order / 2);
    const int64_t corner = upper ? 0 : a.rows - order;
    Trsm(device, triangle, a.Block(corner, corner, order, order),
         x.Block(corner, upper ? order - width : corner, order, width));
    order -= width;
  }
}

template <class T>
struct Product {
  Stack<T> a;
  Stack<T> b;
  Transpose trans_a = Transpose::kNo;
  Transpose trans_b = Transpose::kNo;
  T alpha = T(1);
};

// c = product, or c += product.
template <class Device, class T>
void Gemm(Device& device, const Product<T>& product, Stack<T> c, bool add = false) {
  if (c.empty()) return;
  if (!product.a.empty()) {
    typename Device::template Primitives<T>(device).Gemm(
        product.trans_a, product.trans_b, product.alpha, product.a, product.b, T(add ? 1 : 0), c);
  } else if (!add) {
    Clear(device, c);
  }
}

// Those that return false have done nothing, since the device has no good way for the shape.
template <class Device, class T>
bool Getrf(Device& device, Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  return a.empty() || typename Device::template Primitives<T>(device).Getrf(a, pivots, infos);
}

// The lower factor. The upper triangle is left in any state, but where FactorsByRows(), zeros there
// stay.
template <class Device, class T>
void Potrf(Device& device, Stack<T> a, Infos infos) {
  if (!a.empty()) typename Device::template Primitives<T>(device).Potrf(a, infos);
}

// Estimates the reciprocal condition numbers of `a`, whose factors are `lu`, as inverse_norm.h
// says.
template <class Device, class T>
bool Gecon(Device& device, Stack<T> a, Stack<T> lu, Stack<Real<T>> rcond) {
  return !a.empty() && typename Device::template Primitives<T>(device).Gecon(a, lu, rcond);
}

// Of the lower triangle, which is Hermitian unless it is `symmetric`. The upper one is left in any
// state.
template <class Device, class T>
void Sytrf(Device& device, Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos) {
  if (!a.empty())
    typename Device::template Primitives<T>(device).Sytrf(a, symmetric, pivots, infos);
}

// Geqrf of a normalized `a`, with the longest column first at each step. `order` gets the column
// that each one came from.
template <class Device, class T>
bool Geqp3(Device& device, Stack<T> a, Stack<T> tau, Stack<int32_t> order) {
  return !a.empty() && typename Device::template Primitives<T>(device).Geqp3(a, tau, order);
}

template <class Device, class T>
bool Geqrf(Device& device, Stack<T> a, Stack<T> tau) {
  return a.empty() || typename Device::template Primitives<T>(device).Geqrf(a, tau);
}

// Overwrites c with Q c or Q^H c. `h` and `tau` are broadcast to c's batch.
template <class Device, class T>
bool Ormqr(Device& device, Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c) {
  return c.empty() || tau.empty() ||
         typename Device::template Primitives<T>(device).Ormqr(h, tau, apply, c);
}

// Takes both triangles of a normalized `a`, and overwrites it: with the eigenvectors, if they are
// wanted. The values come in any order.
template <class Device, class T>
void Heevd(Device& device, Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  if (a.rows > kLargestTrustedOrder) device.Distrust();
  if (!a.empty()) typename Device::template Primitives<T>(device).Heevd(a, w, vectors, infos);
}

// The same, if the device can save work by it, where only `subset.vectors` are wanted.
template <class Device, class T>
bool HeevdSubset(Device& device, Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos) {
  if (a.rows > kLargestTrustedOrder) device.Distrust();
  return !a.empty() &&
         typename Device::template Primitives<T>(device).HeevdSubset(a, w, subset, infos);
}

// Destroys `a`. For real T, `w` has a column of real parts and one of imaginary parts, and `v`
// holds a conjugate pair as LAPACK does. `v` may be null.
template <class Device, class T>
void Geev(Device& device, Stack<T> a, Stack<T> w, Stack<T> v, Infos infos) {
  if (a.rows > kLargestTrustedOrder) device.Distrust();
  if (!a.empty()) typename Device::template Primitives<T>(device).Geev(a, w, v, infos);
}

// Destroys the square and normalized `a`. `u` and `vh` may both be null.
template <class Device, class T>
bool Gesvd(Device& device, Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  if (a.rows > kLargestTrustedOrder) device.Distrust();
  return a.empty() || typename Device::template Primitives<T>(device).Gesvd(a, s, u, vh, infos);
}

// The same, if the device can save work by it, where `u` and `vh` have only the first vectors.
template <class Device, class T>
bool GesvdSubset(Device& device, Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh,
                 Infos infos) {
  if (a.rows > kLargestTrustedOrder) device.Distrust();
  return !a.empty() &&
         typename Device::template Primitives<T>(device).GesvdSubset(a, s, u, vh, infos);
}

}  // namespace linalgd::routines
