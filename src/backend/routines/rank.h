// Shows, at far less cost than an SVD, that most triangles have full rank.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/full_rank.h"
#include "backend/routines/staging.h"
#include "core/shape.h"

namespace linalgd::routines {

// Clears `doubtful` where the norms of `a` and `inverse` prove full rank. They are R and its
// inverse, or if `squared`, the products of those with their adjoints.
template <class Device, class T>
void ClearDoubt(Device& device, Stack<T> a, Stack<T> inverse, bool squared, double rcond,
                Infos singular, Infos doubtful) {
  const int64_t n = a.rows;
  // The two parts of a complex number carry the two sums.
  device.Reduce(
      a.count, n * n, Complex<double>(0),
      [=] LINALGD_HD(int64_t b, int64_t k) {
        return Complex<double>(SquaredAbs(a.Matrix(b)[k]), SquaredAbs(inverse.Matrix(b)[k]));
      },
      Plus(),
      [=] LINALGD_HD(int64_t b, Complex<double> sums) {
        if (squared) sums = {std::sqrt(sums.re), std::sqrt(sums.im)};
        if (singular(b) == 0 && SurelyHasFullRank<T>(sums.re, sums.im, n, rcond)) doubtful(b) = 0;
      });
}

// Marks each R for which full rank is not certain.
template <class Device, class T>
Infos FindDoubtful(Device& device, Stack<T> r, double rcond) {
  const int64_t n = r.rows;
  const Infos singular = NewInfos(device, r.count);
  device.ForEach(r.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    if (r(b, k, k) == T(0)) singular(b) = 1;
  });
  const bool by_rows = LiesByRows(r);
  const Stack<T> inverse = NewStack<T>(device, r.count, n, n, by_rows);
  // That of a singular R is not finite, and is not believed.
  InvertTriangle(device, {.upper = true}, r, inverse);
  const Infos doubtful = NewStack<int32_t>(device, r.count, 1);
  Clear(device, doubtful, 1);
  ClearDoubt(device, r, inverse, false, rcond, singular, doubtful);

  // That bound may be n times the condition number, which fails every float32 matrix from an order
  // of about 2000. The next one is at most the root of n times.
  constexpr int64_t kLeastOrderForProducts = 64;
  if (n < kLeastOrderForProducts || std::ranges::count(Fetch(device, doubtful), 1) == 0)
    return doubtful;
  const Stack<T> product = NewStack<T>(device, r.count, n, n, by_rows);
  const Stack<T> inverse_product = NewStack<T>(device, r.count, n, n, by_rows);
  Gemm(device, {.a = r, .b = r, .trans_a = Transpose::kConjugate}, product);
  Gemm(device, {.a = inverse, .b = inverse, .trans_a = Transpose::kConjugate}, inverse_product);
  ClearDoubt(device, product, inverse_product, true, rcond, singular, doubtful);
  return doubtful;
}

}  // namespace linalgd::routines
