#include "tests/cpp/backend/generator.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace linalgd::test {
namespace {

bool IsSingle(DType dtype) { return RealOf(dtype) == DType::kFloat32; }

Wide Fraction(int64_t i, int64_t n) { return n > 1 ? static_cast<Wide>(i) / (n - 1) : 0; }

Matrix Geometric(int64_t n, Wide condition) {
  return Matrix::Of(n, 1, [&](int64_t i, int64_t) { return std::pow(condition, -Fraction(i, n)); });
}

void Append(Matrices& to, const Matrices& more) { to.insert(to.end(), more.begin(), more.end()); }

// Gram-Schmidt, twice for each column.
Matrix Orthonormalized(const Matrix& a) {
  Matrix q = a.Apply(Transpose::kYes);
  for (int64_t j = 0; j < q.rows; ++j) {
    for (int64_t step = 0; step < 2 * j; ++step) {
      Number overlap = 0;
      for (int64_t i = 0; i < q.cols; ++i) overlap += std::conj(q(step % j, i)) * q(j, i);
      for (int64_t i = 0; i < q.cols; ++i) q(j, i) -= overlap * q(step % j, i);
    }
    Wide square = 0;
    for (int64_t i = 0; i < q.cols; ++i) square += std::norm(q(j, i));
    for (int64_t i = 0; i < q.cols; ++i) q(j, i) /= std::sqrt(square);
  }
  return q.Apply(Transpose::kYes);
}

// The triangle of a QR factorization, which has the matrix's condition number.
Matrix UpperFactor(const Matrix& a) { return (Orthonormalized(a).Adjoint() * a).Triangle(true); }

Matrix Symmetrized(const Matrix& a) { return Number(0.5) * (a + a.Adjoint()); }

}  // namespace

Generator::Generator(DType dtype)
    : dtype_(dtype),
      ulp_(IsSingle(dtype) ? std::numeric_limits<float>::epsilon()
                           : std::numeric_limits<double>::epsilon()),
      smallest_(IsSingle(dtype) ? std::numeric_limits<float>::min()
                                : std::numeric_limits<double>::min()) {}

Matrix Generator::Round(Matrix a) const {
  const auto round = [&](Wide part) -> Wide {
    return IsSingle(dtype_) ? static_cast<float>(part) : static_cast<double>(part);
  };
  for (Number& entry : a.entries) {
    entry = {round(entry.real()), IsComplex(dtype_) ? round(entry.imag()) : 0};
  }
  return a;
}

Matrix Generator::Random(int64_t rows, int64_t cols) {
  std::normal_distribution<double> normal;
  return Round(Matrix::Of(
      rows, cols, [&](int64_t, int64_t) { return Number{normal(random_), normal(random_)}; }));
}

Matrices Generator::RandomLike(const Matrices& others, int64_t rows, int64_t cols) {
  return Map(others, [&](const Matrix&) { return Random(rows, cols); });
}

Matrix Generator::Unitary(int64_t rows, int64_t cols) {
  return Orthonormalized(Random(rows, cols));
}

Matrix Generator::Conditioned(int64_t rows, int64_t cols, Wide condition, int64_t rank) {
  const int64_t k = rank < 0 ? std::min(rows, cols) : rank;
  const Matrix left = Unitary(rows, k) * Matrix::Diagonal(Geometric(k, condition), k, k);
  return Round(left * Unitary(cols, k).Adjoint());
}

Matrices Generator::Scalings(const Matrix& a) const {
  const Wide tiny = smallest_ / eps() / 4;
  return {a, Round(Number(tiny) * a), Round(Number(1 / tiny) * a)};
}

std::vector<Wide> Generator::Conditions() const { return {std::sqrt(0.1L / eps()), 0.1L / eps()}; }

Matrices Generator::General(int64_t rows, int64_t cols) {
  const int64_t k = std::min(rows, cols);
  Matrices types = {Round(Matrix::Diagonal(Geometric(k, 2), rows, cols)),
                    Round(UpperFactor(Conditioned(k, k, 2)).Resized(rows, cols)),
                    Round(UpperFactor(Conditioned(k, k, 2)).Adjoint().Resized(rows, cols))};
  for (const Wide condition : Conditions()) types.push_back(Conditioned(rows, cols, condition));
  Append(types, Scalings(Conditioned(rows, cols, 2)));
  return types;
}

Matrix Generator::Rotated(const Matrix& spectrum) {
  const int64_t n = spectrum.rows;
  const Matrix q = Unitary(n, n);
  return Round(Symmetrized(q * Matrix::Diagonal(spectrum, n, n) * q.Adjoint()));
}

Matrices Generator::PositiveDefinite(int64_t n) {
  Matrices types = {Round(Matrix::Diagonal(Geometric(n, 2), n, n))};
  for (const Wide condition : Conditions()) types.push_back(Rotated(Geometric(n, condition)));
  Append(types, Scalings(Rotated(Geometric(n, 2))));
  return types;
}

Matrices Generator::Triangular(int64_t n, bool upper, bool unit) {
  Matrices types = {Matrix::Identity(n), Round(Matrix::Diagonal(Geometric(n, 2), n, n))};
  for (const Wide condition : Conditions())
    types.push_back(UpperFactor(Conditioned(n, n, condition)));
  Append(types, Scalings(UpperFactor(Conditioned(n, n, 2))));
  return Map(types, [&](const Matrix& r) {
    const auto entry = [&](int64_t i, int64_t j) { return unit ? r(i, j) / r(i, i) : r(i, j); };
    const Matrix triangle = Round(Matrix::Of(n, n, entry));
    return upper ? triangle : triangle.Adjoint();
  });
}

Matrices Generator::Spectra(int64_t n, bool random_signs) {
  const Matrices spectra = {
      Matrix::Of(n, 1, [&](int64_t i, int64_t) { return 1 - (Fraction(i, n) * (1 - ulp_)); }),
      Geometric(n, 1 / ulp_),
      Matrix::Of(n, 1, [&](int64_t i, int64_t) { return i == 0 ? 1 : ulp_; })};
  return Map(spectra, [&](Matrix spectrum) {
    for (Number& value : spectrum.entries) value *= random_signs && random_() % 2 == 0 ? -1 : 1;
    return spectrum;
  });
}

Matrices Generator::WithExtremes(Matrices types, const Matrices& to_scale) const {
  const Wide tiny = std::sqrt(smallest_);
  for (const Matrix& a : to_scale) {
    const Wide norm = std::max<Wide>(a.Norm(), 1);
    const Matrices far = Scalings(Number(1 / norm) * a);
    Append(types, {Number(tiny) * a, Number(1 / tiny) * a, far[1], far[2]});
  }
  return Map(types, [&](const Matrix& a) { return Round(a); });
}

Matrices Generator::Hermitian(int64_t n) {
  Matrices types = {Matrix::Zeros(n, n), Matrix::Identity(n)};
  for (const Matrix& spectrum : Spectra(n, true)) {
    Append(types, {Matrix::Diagonal(spectrum, n, n), Rotated(spectrum)});
  }
  const Matrix dense = Symmetrized(Random(n, n));
  const Matrix vector = Random(n, 1);
  Append(types, {dense, vector * vector.Adjoint(), Matrix::Of(n, n, [&](int64_t i, int64_t j) {
                   return std::abs(i - j) <= 2 ? dense(i, j) : 0;
                 })});
  return WithExtremes(types, {types[2], dense});
}

Matrices Generator::Nonsymmetric(int64_t n) {
  Matrices types = {
      Matrix::Zeros(n, n), Matrix::Identity(n),
      Matrix::Of(n, n, [](int64_t i, int64_t j) { return j == i || j == i + 1 ? 1 : 0; })};
  const Matrix rotation = Unitary(n, n);
  const Matrix skew = Conditioned(n, n, 1 / std::sqrt(ulp_));
  for (const Matrix& spectrum : Spectra(n, true)) {
    const Matrix diagonal = Matrix::Diagonal(spectrum, n, n);
    const Matrix triangle =
        diagonal + Number(1.0L / n) * Random(n, n).Triangle(true).WithDiagonal(0);
    const Matrix skewed = skew * triangle * skew.Inverse();
    Append(types, {diagonal, rotation * triangle * rotation.Adjoint(),
                   Number(1 / skewed.Norm()) * skewed});
  }
  const Matrix dense = Random(n, n);  // Its eigenvalues come in conjugate pairs.
  Append(types, {dense, Matrix::Of(n, n, [&](int64_t i, int64_t j) {
                   return i < 2 || j == n - 1 ? 0 : dense(i, j);
                 })});
  return WithExtremes(types, {dense});
}

Matrices Generator::ForSvd(int64_t rows, int64_t cols) {
  const int64_t k = std::min(rows, cols);
  Matrices types = {Matrix::Zeros(rows, cols), Matrix::Identity(k).Resized(rows, cols),
                    Matrix::Of(rows, cols, [](int64_t, int64_t) { return 1; }),
                    Conditioned(rows, cols, 2, k / 2)};
  for (const Matrix& spectrum : Spectra(k, false)) {
    types.push_back(Unitary(rows, k) * Matrix::Diagonal(spectrum, k, k) *
                    Unitary(cols, k).Adjoint());
  }
  return WithExtremes(types, {types[4]});
}

}  // namespace linalgd::test
