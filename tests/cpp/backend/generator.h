// The matrix types of LAPACK's test suite. Every entry is exact in the dtype.
#pragma once

#include <random>

#include "core/dtype.h"
#include "tests/cpp/backend/matrix.h"

namespace linalgd::test {

class Generator {
 public:
  explicit Generator(DType dtype);

  // As LAPACK names them: half the distance from 1 to the next number, and all of it.
  Wide eps() const { return ulp_ / 2; }
  Wide ulp() const { return ulp_; }
  Wide smallest() const { return smallest_; }

  Matrix Round(Matrix a) const;
  Matrix Random(int64_t rows, int64_t cols);
  Matrices RandomLike(const Matrices& others, int64_t rows, int64_t cols);
  // Orthonormal columns.
  Matrix Unitary(int64_t rows, int64_t cols);
  // With singular values from 1 down to 1 / `condition`, and zeros after the first `rank`.
  Matrix Conditioned(int64_t rows, int64_t cols, Wide condition, int64_t rank = -1);
  // As it is, near underflow, and near overflow.
  Matrices Scalings(const Matrix& a) const;

  // All of full rank: diagonal, upper, lower, three condition numbers, and two scalings.
  Matrices General(int64_t rows, int64_t cols);
  Matrices PositiveDefinite(int64_t n);
  Matrices Triangular(int64_t n, bool upper, bool unit);
  Matrices Hermitian(int64_t n);
  Matrices Nonsymmetric(int64_t n);
  Matrices ForSvd(int64_t rows, int64_t cols);

 private:
  std::vector<Wide> Conditions() const;
  // Even, geometric and clustered, from 1 to ulp.
  Matrices Spectra(int64_t n, bool random_signs);
  Matrix Rotated(const Matrix& spectrum);
  Matrices WithExtremes(Matrices types, const Matrices& to_scale) const;

  DType dtype_;
  Wide ulp_;
  Wide smallest_;
  std::mt19937_64 random_{2026};
};

}  // namespace linalgd::test
