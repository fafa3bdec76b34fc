// Brings matrices into a range where squares and products of their entries are safe, as LAPACK's
// drivers do. The factors are powers of two, so scaling adds no rounding error.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/routines/staging.h"

namespace linalgd::routines {

// For each entry (b, i, j), the power of two by which it was multiplied.
using Exponents = Stack<int32_t>;

// Multiplies `pattern` of `a` by 2^(sign * exponent).
template <class Device, class T>
void Rescale(Device& device, Stack<T> a, Exponents exponents, int sign, Pattern pattern = {}) {
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    const int32_t exponent = exponents(b, i, j);
    if (exponent != 0 && (pattern.below || i <= j)) a(b, i, j) = Ldexp(a(b, i, j), sign * exponent);
  });
}

template <class T>
inline constexpr int kHighestSafeExponent = std::numeric_limits<Real<T>>::max_exponent / 6;

// Scales each matrix of a packed stack. If it `raises`, a small one is raised until its largest
// entry is near 1, which loses nothing. A large one is lowered only to 2^highest, to spare its
// small entries.
template <class Device, class T>
Exponents Normalize(Device& device, Stack<T> a, int highest = kHighestSafeExponent<T>,
                    bool raises = true) {
  Exponents exponents = NewStack<int32_t>(device, a.count, 1);
  exponents.row_step = exponents.col_step = 0;
  device.Reduce(
      a.count, a.rows * a.cols, Real<T>(0),
      [=] LINALGD_HD(int64_t b, int64_t k) { return LargerPart(a.Matrix(b)[k]); }, Larger(),
      [=] LINALGD_HD(int64_t b, Real<T> largest) {
        int exponent = 0;
        std::frexp(largest, &exponent);
        const int excess = exponent > highest ? exponent - highest : 0;
        exponents(b) = exponent < 0 && raises ? -exponent : -excess;
      });
  device.ForEachIf(
      a.count, a.rows * a.cols, [=] LINALGD_HD(int64_t b) { return exponents(b) != 0; },
      [=]
      LINALGD_HD(int64_t b, int64_t k) { a.Matrix(b)[k] = Ldexp(a.Matrix(b)[k], exponents(b)); });
  return exponents;
}

// Scales each column on its own, which changes nothing in a QR factorization but R's columns.
template <class Device, class T>
Exponents NormalizeColumns(Device& device, Stack<T> a) {
  Exponents exponents =
      Normalize(device, Stack<T>::ColumnMajor(a.data, a.count * a.cols, a.rows, 1));
  exponents.col_step = 1;
  exponents.matrix_step = a.cols;
  return exponents;
}

}  // namespace linalgd::routines
