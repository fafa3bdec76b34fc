// LU by halving the columns, on Trsm and Gemm. It serves where a library's does not: without
// pivoting, and for the shapes and the singular matrices that a GPU's libraries get wrong.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/routines/primitives.h"

namespace linalgd::routines {

template <class Device, class T>
void EliminateColumn(Device& device, Stack<T> a, Stack<int32_t> pivots, Infos infos, int64_t k,
                     bool pivoting) {
  using Pivot = Candidate<Real<T>>;
  device.Reduce(
      a.count, pivoting ? a.rows - k : 1, Pivot{-1, Narrow(k)},
      [=] LINALGD_HD(int64_t b, int64_t i) {
        return Pivot{Abs1(a(b, k + i, k)), static_cast<int>(k + i)};
      },
      Larger(),
      [=] LINALGD_HD(int64_t b, Pivot best) {
        pivots(b, k) = best.row + 1;
        if (best.magnitude == 0 && infos(b) == 0) infos(b) = static_cast<int32_t>(k + 1);
      });
  device.ForEach(a.count, pivoting ? a.cols : 0, 1, [=] LINALGD_HD(int64_t b, int64_t j, int64_t) {
    T& other = a(b, pivots(b, k) - 1, j);
    const T own = a(b, k, j);
    a(b, k, j) = other;
    other = own;
  });
  device.ForEach(a.count, a.rows - k - 1, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const T pivot = a(b, k, k);
    if (pivot != T(0)) a(b, k + 1 + i, k) = a(b, k + 1 + i, k) / pivot;
  });
}

// Factors the `width` columns from `first` on. Rows are exchanged across the whole matrix.
template <class Device, class T>
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the width.
void RecursiveLu(Device& device, Stack<T> a, Stack<int32_t> pivots, Infos infos, bool pivoting,
                 int64_t first, int64_t width) {
  const int64_t steps = std::min(width, a.rows - first);
  if (steps <= 0) return;
  if (steps == 1) {
    EliminateColumn(device, a, pivots, infos, first, pivoting);
    return;
  }
  const int64_t left = steps / 2;
  const int64_t right = width - left;
  const int64_t next = first + left;
  RecursiveLu(device, a, pivots, infos, pivoting, first, left);
  const Stack<T> u = a.Block(first, next, left, right);
  Trsm(device, {.unit = true}, a.Block(first, first, left, left), u);
  Gemm(device, {.a = a.Block(next, first, a.rows - next, left), .b = u, .alpha = T(-1)},
       a.Block(next, next, a.rows - next, right), true);
  RecursiveLu(device, a, pivots, infos, pivoting, next, right);
}

}  // namespace linalgd::routines
