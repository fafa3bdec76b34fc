#include "tests/cpp/backend/matrix.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace linalgd::test {

Matrix Matrix::Of(int64_t rows, int64_t cols,
                  const std::function<Number(int64_t, int64_t)>& entry) {
  Matrix matrix = Zeros(rows, cols);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < cols; ++j) matrix(i, j) = entry(i, j);
  }
  return matrix;
}

Matrix Matrix::Zeros(int64_t rows, int64_t cols) {
  return {rows, cols, std::vector<Number>(rows * cols)};
}

Matrix Matrix::Identity(int64_t n) { return Zeros(n, n).WithDiagonal(1); }

Matrix Matrix::Diagonal(const Matrix& column, int64_t rows, int64_t cols) {
  return Of(rows, cols, [&](int64_t i, int64_t j) { return i == j ? column(i) : 0; });
}

Matrix Matrix::Apply(Transpose trans) const {
  if (trans == Transpose::kNo) return *this;
  return Of(cols, rows, [&](int64_t i, int64_t j) {
    return trans == Transpose::kYes ? (*this)(j, i) : std::conj((*this)(j, i));
  });
}

Matrix Matrix::Resized(int64_t new_rows, int64_t new_cols) const {
  return Of(new_rows, new_cols,
            [&](int64_t i, int64_t j) { return i < rows && j < cols ? (*this)(i, j) : 0; });
}

Matrix Matrix::Triangle(bool upper, Number other) const {
  return Of(rows, cols, [&](int64_t i, int64_t j) {
    return (upper ? i <= j : i >= j) ? (*this)(i, j) : other;
  });
}

Matrix Matrix::WithDiagonal(Number value) const {
  return Of(rows, cols, [&](int64_t i, int64_t j) { return i == j ? value : (*this)(i, j); });
}

// Gauss-Jordan with partial pivoting.
Matrix Matrix::Inverse() const {
  Matrix both = Resized(rows, 2 * rows);
  for (int64_t i = 0; i < rows; ++i) both(i, rows + i) = 1;
  for (int64_t k = 0; k < rows; ++k) {
    int64_t best = k;
    for (int64_t i = k; i < rows; ++i) {
      if (std::norm(both(i, k)) > std::norm(both(best, k))) best = i;
    }
    const Number pivot = both(best, k);
    for (int64_t j = k; j < both.cols; ++j) {
      std::swap(both(k, j), both(best, j));
      both(k, j) /= pivot;
    }
    for (int64_t i = 0; i < rows; ++i) {
      const Number factor = i == k ? 0 : both(i, k);
      for (int64_t j = k; j < both.cols; ++j) both(i, j) -= factor * both(k, j);
    }
  }
  return Of(rows, rows, [&](int64_t i, int64_t j) { return both(i, rows + j); });
}

Wide Matrix::Norm() const {
  Wide largest = 0;
  for (int64_t j = 0; j < cols; ++j) {
    Wide sum = 0;
    for (int64_t i = 0; i < rows; ++i) sum += std::sqrt(std::norm((*this)(i, j)));
    if (std::isnan(sum)) return sum;
    largest = std::max(largest, sum);
  }
  return largest;
}

bool Matrix::AllNan() const {
  return std::ranges::all_of(entries, [](Number entry) { return std::isnan(entry.real()); });
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  if (a.cols != b.rows) throw std::logic_error("the sizes of a product's factors do not match");
  const Matrix columns = b.Apply(Transpose::kYes);
  return Matrix::Of(a.rows, b.cols, [&](int64_t i, int64_t j) {
    Number sum = 0;
    for (int64_t k = 0; k < a.cols; ++k) sum += a(i, k) * columns(j, k);
    return sum;
  });
}

Matrix operator*(Number factor, Matrix a) {
  for (Number& entry : a.entries) entry *= factor;
  return a;
}

Matrix operator+(Matrix a, const Matrix& b) {
  if (a.rows != b.rows || a.cols != b.cols) throw std::logic_error("the sizes of a sum differ");
  for (size_t k = 0; k < a.entries.size(); ++k) a.entries[k] += b.entries[k];
  return a;
}

Matrix operator-(const Matrix& a, const Matrix& b) { return Number(-1) * b + a; }

Matrices Map(const Matrices& matrices, const std::function<Matrix(const Matrix&)>& change) {
  Matrices changed(matrices.size());
  std::ranges::transform(matrices, changed.begin(), change);
  return changed;
}

}  // namespace linalgd::test
