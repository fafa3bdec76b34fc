// Plain reference arithmetic, in a precision and a range beyond those under test.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/options.h"

namespace linalgd::test {

using Wide = long double;
using Number = std::complex<Wide>;

struct Matrix {
  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<Number> entries;  // Row-major.

  static Matrix Of(int64_t rows, int64_t cols,
                   const std::function<Number(int64_t, int64_t)>& entry);
  static Matrix Zeros(int64_t rows, int64_t cols);
  static Matrix Identity(int64_t n);
  // From a column, padded with zeros.
  static Matrix Diagonal(const Matrix& column, int64_t rows, int64_t cols);

  Number& operator()(int64_t i, int64_t j = 0) { return entries[(i * cols) + j]; }
  const Number& operator()(int64_t i, int64_t j = 0) const { return entries[(i * cols) + j]; }
  bool operator==(const Matrix&) const = default;

  Matrix Apply(Transpose trans) const;
  // Each column times its entry of the column `factors`.
  Matrix ScaledBy(const Matrix& factors) const {
    return Of(rows, cols, [&](int64_t i, int64_t j) { return (*this)(i, j) * factors(j); });
  }
  Matrix Adjoint() const { return Apply(Transpose::kConjugate); }
  // The leading block, padded with zeros if it is larger.
  Matrix Resized(int64_t new_rows, int64_t new_cols) const;
  // With `other` in the opposite triangle.
  Matrix Triangle(bool upper, Number other = 0) const;
  Matrix WithDiagonal(Number value) const;
  Matrix Inverse() const;

  // The largest column sum, as in LAPACK's tests. It is NaN if any entry is.
  Wide Norm() const;
  bool AllNan() const;
};

using Matrices = std::vector<Matrix>;

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(Number factor, Matrix a);
Matrix operator+(Matrix a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);

Matrices Map(const Matrices& matrices, const std::function<Matrix(const Matrix&)>& change);

}  // namespace linalgd::test
