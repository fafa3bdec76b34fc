// The routines in this folder are written once, for four types and for any Device. A Device has:
//
//   std::byte* Allocate(bytes)      scratch memory, freed when the task ends
//   Download(host, device, bytes)   waits for queued work
//   Upload(device, host, bytes)
//   ForEach(count, rows, cols, f)   calls f(b, i, j) in any order, possibly all at once
//   Reduce(count, length, start, term, join, finish)
//                                   calls finish(b, the join of term(b, k) over k < length)
//   Blas<T>, Factor<T>, Spectral<T> library wrappers, made from the device
//
// The functions here are the only callers of those wrappers. They take finite column-major
// stacks, accept empty ones, and set a `status`, which starts as zeros, to LAPACK's `info`.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/blas_types.h"
#include "backend/stack.h"

namespace linalgd::routines {

template <class T, class Device>
Stack<T> NewStack(Device& device, int64_t count, int64_t rows, int64_t cols = 1) {
  std::byte* memory = device.Allocate(count * rows * cols * static_cast<int64_t>(sizeof(T)));
  return Stack<T>::ColumnMajor(reinterpret_cast<T*>(memory), count, rows, cols);
}

// Fills a stack with zeros, and its diagonals with `diagonal`.
template <class Device, class T>
void Clear(Device& device, Stack<T> a, T diagonal = T(0)) {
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
Status NewStatus(Device& device, int64_t count) {
  const Status status = NewStack<int32_t>(device, count, 1);
  Clear(device, status);
  return status;
}

template <class Device>
std::vector<int32_t> Fetch(Device& device, Status status) {
  std::vector<int32_t> values(status.count);
  device.Download(values.data(), status.data, status.count * sizeof(int32_t));
  return values;
}

template <class Device>
BatchMap NewMap(Device& device, const std::vector<int32_t>& table) {
  const Status copy = NewStack<int32_t>(device, std::ssize(table), 1);
  device.Upload(copy.data, table.data(), table.size() * sizeof(int32_t));
  return {.table = copy.data};
}

// Overwrites b with the solution.
template <class Device, class T>
void Trsm(Device& device, Triangle triangle, Stack<T> a, Stack<T> b) {
  if (b.empty()) return;
  if (a.map.is_shared() && !triangle.right && b.matrix_step == b.col_step * b.cols) {
    // One triangle for all: their columns lie side by side, as one wide right-hand side.
    b.cols *= b.count;
    a.count = b.count = 1;
  }
  typename Device::template Blas<T>(device).Trsm(triangle, a, b);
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
    typename Device::template Blas<T>(device).Gemm(product.trans_a, product.trans_b, product.alpha,
                                                   product.a, product.b, T(add ? 1 : 0), c);
  } else if (!add) {
    Clear(device, c);
  }
}

// Returns false, having done nothing, where the library does not suit the shape.
template <class Device, class T>
bool Getrf(Device& device, Stack<T> a, Stack<int32_t> pivots, Status status) {
  return a.empty() || typename Device::template Factor<T>(device).Getrf(a, pivots, status);
}

// The lower factor. The upper triangle is left in any state.
template <class Device, class T>
void Potrf(Device& device, Stack<T> a, Status status) {
  if (!a.empty()) typename Device::template Factor<T>(device).Potrf(a, status);
}

// Returns tau.
template <class Device, class T>
Stack<T> Geqrf(Device& device, Stack<T> a) {
  const Stack<T> tau = NewStack<T>(device, a.count, std::min(a.rows, a.cols));
  if (!a.empty()) typename Device::template Factor<T>(device).Geqrf(a, tau);
  return tau;
}

// Reads the lower triangle, and overwrites `a`: with the eigenvectors, if they are wanted.
template <class Device, class T>
void Heevd(Device& device, Stack<T> a, Stack<Real<T>> w, bool vectors, Status status) {
  if (!a.empty()) typename Device::template Spectral<T>(device).Heevd(a, w, vectors, status);
}

// Destroys `a`. For real T, `w` has a column of real parts and one of imaginary parts, and `v`
// holds a conjugate pair as LAPACK does. `v` may be null.
template <class Device, class T>
void Geev(Device& device, Stack<T> a, Stack<T> w, Stack<T> v, Status status) {
  if (!a.empty()) typename Device::template Spectral<T>(device).Geev(a, w, v, status);
}

// Destroys the square `a`. `u` and `vh` may both be null.
template <class Device, class T>
void Gesvd(Device& device, Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Status status) {
  if (!a.empty()) typename Device::template Spectral<T>(device).Gesvd(a, s, u, vh, status);
}

// Joins for Reduce.
struct Plus {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a + b;
  }
};

struct Times {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a * b;
  }
};

struct Larger {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a < b ? b : a;
  }
};

}  // namespace linalgd::routines
