#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Eigh);
LINALGD_BACKEND_SUITE(Eig);
LINALGD_BACKEND_SUITE(Svd);

bool Ascends(const Matrix& column) {
  return std::ranges::is_sorted(column.entries, {}, [](Number value) { return value.real(); });
}

TEST_P(Eigh, Decomposes) {
  for (const Case& c : SquareCases()) {
    const int64_t n = c.rows;
    const Matrices a = make.Hermitian(n);
    const bool upper = n % 2 == 1;
    const auto results = Run(Op::kEigh, {ReadAsHermitian(a, upper)}, {.upper = upper}, c.per_call);
    const auto values =
        Run(Op::kEigvalsh, {ReadAsHermitian(a, !upper)}, {.upper = !upper}, c.per_call);
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Matrix& w = results[t][0];
      const Matrix& v = results[t][1];
      const Wide scale = n * a[t].Norm() * ulp();
      EXPECT_EQ(results[t].info, 0);
      EXPECT_TRUE(Ascends(w));
      EXPECT_LT(Ratio(a[t] - v * Matrix::Diagonal(w, n, n) * v.Adjoint(), scale), kEighThreshold);
      EXPECT_LT(OrthogonalityRatio(v.Adjoint(), ulp()), kEighThreshold);
      EXPECT_LT(Ratio((values[t][0] - w).Adjoint(), scale), kEighThreshold);
    }
  }
}

TEST_P(Eigh, SolvesTheGeneralizedProblem) {
  for (const Case& c : SquareCases()) {
    const int64_t n = c.rows;
    const Matrices a(3, make.Hermitian(n)[8]);
    Matrices b(3, make.PositiveDefinite(n)[3]);
    b[1](n / 2, n / 2) = -1;
    b[2] = make.Round(Number(1000) * b[2]);
    const bool upper = n % 2 == 0;
    const std::vector<Operand> given = {ReadAsHermitian(a, upper), ReadAsHermitian(b, upper)};
    const auto results = Run(Op::kEigh, given, {.upper = upper}, c.per_call);
    const auto values = Run(Op::kEigvalsh, given, {.upper = upper}, c.per_call);
    EXPECT_EQ(results[1].info, n + (n / 2) + 1);
    EXPECT_TRUE(results[1][0].AllNan() && results[1][1].AllNan());
    for (const size_t t : {0, 2}) {
      SCOPED_TRACE(Cat(c, ", matrix ", t));
      const Matrix& v = results[t][1];
      const Matrix w = Matrix::Diagonal(results[t][0], n, n);
      EXPECT_TRUE(Ascends(results[t][0]));
      EXPECT_LT(Ratio(a[t] * v - b[t] * v * w, n * a[t].Norm() * v.Norm() * ulp()), kEighThreshold);
      EXPECT_LT(Ratio(v.Adjoint() * b[t] * v - Matrix::Identity(n), n * ulp()), kEighThreshold);
      EXPECT_LT(Ratio((values[t][0] - results[t][0]).Adjoint(), n * w.Norm() * ulp()),
                kEighThreshold);
    }
  }
}

TEST_P(Eigh, ReportsAGeneralizedProblemThatOverflows) {
  const Matrices a = {Matrix::Identity(3).WithDiagonal(1 / make.smallest()), Matrix::Identity(3)};
  const Matrices b = {Matrix::Identity(3).WithDiagonal(make.smallest()), Matrix::Identity(3)};
  const auto results = Run(Op::kEigh, {a, b});
  EXPECT_EQ(results[0].info, 1);
  EXPECT_EQ(results[1].info, 0);
}

// How far, in ulps, a column is from having norm 1 and a real largest entry.
Wide NormalizationError(const Matrix& v, int64_t j, Wide ulp) {
  Wide square = 0;
  Wide largest = 0;
  Wide largest_real = 0;
  for (int64_t i = 0; i < v.rows; ++i) {
    square += std::norm(v(i, j));
    largest = std::max(largest, std::abs(v(i, j)));
    if (v(i, j).imag() == 0) largest_real = std::max(largest_real, std::abs(v(i, j)));
  }
  return std::max(std::abs(std::sqrt(square) - 1), 1 - (largest_real / largest)) / ulp;
}

TEST_P(Eig, Decomposes) {
  // LAPACK's ratio has no factor n, and its own tests stop at order 20.
  for (const int64_t n : {1, 2, 3, 5, 10, 20}) {
    const Matrices a = make.Nonsymmetric(n);
    const auto results = Run(Op::kEig, {a});
    const auto values = Run(Op::kEigvals, {a});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat("order ", n, ", type ", t));
      const Matrix& v = results[t][1];
      const Matrix w = Matrix::Diagonal(results[t][0], n, n);
      EXPECT_EQ(results[t].info, 0);
      EXPECT_LT(Ratio(a[t] * v - v * w, a[t].Norm() * v.Norm() * ulp()), kEigThreshold);
      for (int64_t j = 0; j < n; ++j) EXPECT_LT(NormalizationError(v, j, ulp()), kEigThreshold);
      EXPECT_EQ(values[t][0], results[t][0]);
    }
  }
}

TEST_P(Eig, DecomposesLargerMatrices) {
  for (const int64_t n : {33, 100}) {
    const Matrices a = {make.Random(n, n), make.Random(n, n)};
    const auto results = Run(Op::kEig, {a});
    for (size_t t = 0; t < a.size(); ++t) {
      const Matrix& v = results[t][1];
      const Matrix w = Matrix::Diagonal(results[t][0], n, n);
      EXPECT_LT(Ratio(a[t] * v - v * w, a[t].Norm() * v.Norm() * ulp()), kEigThreshold) << n;
      for (int64_t j = 0; j < n; ++j) EXPECT_LT(NormalizationError(v, j, ulp()), kEigThreshold);
    }
  }
}

TEST_P(Svd, Decomposes) {
  for (const Case& c : AllCases()) {
    const int64_t k = std::min(c.rows, c.cols);
    const int64_t longer = std::max(c.rows, c.cols);
    const Matrices a = make.ForSvd(c.rows, c.cols);
    const auto values = Run(Op::kSvdvals, {a}, {}, c.per_call);
    for (const bool thin : {true, false}) {
      if (!thin && (longer == k || longer > 100)) continue;
      const auto results = Run(Op::kSvd, {a}, {.thin = thin}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat(c, ", type ", t, ", thin ", thin));
        const Matrix& u = results[t][0];
        const Matrix& s = results[t][1];
        const Matrix& vh = results[t][2];
        const Wide scale = longer * a[t].Norm() * ulp();
        EXPECT_EQ(results[t].info, 0);
        EXPECT_TRUE(Ascends(Number(-1) * s) && s(k - 1).real() >= 0);
        EXPECT_LT(Ratio(a[t] - u * Matrix::Diagonal(s, u.cols, vh.rows) * vh, scale),
                  kSvdThreshold);
        EXPECT_LT(OrthogonalityRatio(u, ulp()), kSvdThreshold);
        EXPECT_LT(OrthogonalityRatio(vh.Adjoint(), ulp()), kSvdThreshold);
        EXPECT_LT(Ratio((values[t][0] - s).Adjoint(), scale), kSvdThreshold);
      }
    }
  }
}

TEST_P(Svd, PseudoinverseMeetsPenrosesConditions) {
  for (const Case& c : AllCases()) {
    const int64_t k = std::min(c.rows, c.cols);
    const Wide unit = static_cast<Wide>(std::max(c.rows, c.cols)) * ulp();
    Matrices a = make.Scalings(make.Conditioned(c.rows, c.cols, 2));
    a.insert(a.end(), {make.Conditioned(c.rows, c.cols, 2, k / 2), Matrix::Zeros(c.rows, c.cols)});
    const auto results = Run(Op::kPinv, {a}, {}, c.per_call);
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Matrix& x = results[t][0];
      const Matrix ax = a[t] * x;
      const Matrix xa = x * a[t];
      EXPECT_LT(Ratio(ax * a[t] - a[t], a[t].Norm() * unit), kSvdThreshold);
      EXPECT_LT(Ratio(xa * x - x, x.Norm() * unit), kSvdThreshold);
      EXPECT_LT(Ratio(ax - ax.Adjoint(), unit), kSvdThreshold);
      EXPECT_LT(Ratio(xa - xa.Adjoint(), unit), kSvdThreshold);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
