#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Ldl);

// Multiplies the factors out from the last block, as LAPACK defines them.
Matrix Product(const Matrix& ld, const Matrix& pivots, Transpose mirror) {
  const int64_t n = ld.rows;
  Matrix a = Matrix::Zeros(n, n);
  for (int64_t last = n - 1; last >= 0;) {
    const auto pivot = static_cast<int64_t>(pivots(last).real());
    const int64_t first = pivot > 0 ? last : last - 1;
    for (int64_t j = first; j <= last; ++j) {
      a(last, j) = ld(last, j);
      a(j, j) = ld(j, j);
    }
    if (first < last) a(first, last) = a.Apply(mirror)(first, last);
    const auto times_l = [&](Matrix x) {
      for (int64_t col = 0; col < n; ++col) {
        for (int64_t j = first; j <= last; ++j)
          for (int64_t i = last + 1; i < n; ++i) x(i, col) += ld(i, j) * x(j, col);
        std::swap(x(last, col), x(std::abs(pivot) - 1, col));
      }
      return x;
    };
    a = times_l(times_l(a).Apply(mirror));
    last = first - 1;
  }
  return a;
}

Matrices Lower(const Matrices& a) {
  return Map(a, [](const Matrix& one) { return one.Triangle(false, kNan); });
}

TEST_P(Ldl, FactorsAndSolvesIndefiniteMatrices) {
  for (const int64_t n : {1, 2, 3, 6, 17, 37}) {
    for (const bool symmetric : {false, true}) {
      const Transpose mirror = symmetric ? Transpose::kYes : Transpose::kConjugate;
      const Matrix g = make.Random(n, n);
      const Matrix dense = make.Round(g + g.Apply(mirror));
      Matrices a = make.Scalings(dense);
      if (n > 1) std::ranges::copy(make.Scalings(dense.WithDiagonal(0)), std::back_inserter(a));
      const Matrices b = RightHandSides(a, 3);
      const Options options{.symmetric = symmetric};
      const auto factors = Run(Op::kLdlFactor, {Lower(a)}, options);
      const auto solutions =
          Run(Op::kLdlSolve, {Lower(Outputs(factors, 0)), Operand::Pivots(Outputs(factors, 1)), b},
              options);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat("order ", n, ", symmetric ", symmetric, ", type ", t));
        const Matrix& ld = factors[t][0];
        ASSERT_EQ(factors[t].info, 0);
        EXPECT_EQ(ld, ld.Triangle(false));
        EXPECT_LT(Ratio(a[t] - Product(ld, factors[t][1], mirror), n * a[t].Norm() * eps()),
                  kThreshold);
        EXPECT_LT(SolveRatio(a[t], solutions[t][0], b[t]), kThreshold);
      }
      // Only a block of order 2 can start on a zero diagonal.
      EXPECT_TRUE(n == 1 || factors.back()[1](0).real() < 0);
    }
  }
}

// A GPU takes the columns in panels, and the rest in strips.
TEST_P(Ldl, BlocksMayLieAcrossTheEndsOfPanels) {
  for (const int64_t n : {33, 163}) {
    const Matrix g = make.Random(n, n);
    Matrix a = make.Round(Number(0.001L) * (g + g.Adjoint()));
    a(0, 0) = 1;
    for (int64_t k = 1; k < n; k += 2) a(k, k + 1) = a(k + 1, k) = 1;
    const Matrices both = {a, make.Round(g + g.Adjoint())};
    const Matrices b = RightHandSides(both, 1);
    const auto factors = Run(Op::kLdlFactor, {both});
    for (int64_t k = 1; k < n; ++k) ASSERT_EQ(factors[0][1](k), Number(-(k + 1 + (k % 2))));
    const auto solutions =
        Run(Op::kLdlSolve, {Outputs(factors, 0), Operand::Pivots(Outputs(factors, 1)), b});
    for (size_t t = 0; t < both.size(); ++t)
      EXPECT_LT(SolveRatio(both[t], solutions[t][0], b[t]), kThreshold) << n;
  }
}

TEST_P(Ldl, TheFirstZeroPivotIsReportedFromAnyPanel) {
  Matrix a = Matrix::Identity(70);
  a(40, 40) = a(66, 66) = 0;
  const Result factors = Run(Op::kLdlFactor, {Matrices{a}})[0];
  EXPECT_EQ(factors.info, 41);
  EXPECT_EQ(factors[0], a);
}

TEST_P(Ldl, ASingularMatrixKeepsItsFactorsAndFailsItsSolve) {
  const Matrix a{3, 3, {2, 4, 0, 4, 8, 0, 0, 0, -1}};
  const Result factors = Run(Op::kLdlFactor, {Matrices{a}})[0];
  EXPECT_EQ(factors.info, 2);
  EXPECT_EQ(Product(factors[0], factors[1], Transpose::kConjugate), a);
  const Result x =
      Run(Op::kLdlSolve, {Matrices{factors[0]}, Operand::Pivots({factors[1]}), Matrices{a}})[0];
  EXPECT_EQ(x.info, 2);
  EXPECT_TRUE(x[0].AllNan());
}

TEST_P(Ldl, InvalidPivotsFailTheirMatrixAlone) {
  const Matrices pivots = {
      {3, 1, {-3, -3, 3}}, {3, 1, {0, 2, 3}},   {3, 1, {1, 1, 3}},
      {3, 1, {4, 2, 3}},   {3, 1, {1, 2, -3}},  {3, 1, {-2, -3, 3}},
      {3, 1, {-1, -1, 3}}, {3, 1, {-4, -4, 3}}, {3, 1, {-0x1p31L, -0x1p31L, 3}}};
  const Matrices ld(pivots.size(), make.Random(3, 3).WithDiagonal(3));
  const auto results = Run(Op::kLdlSolve, {ld, Operand::Pivots(pivots), ld});
  for (size_t t = 0; t < pivots.size(); ++t)
    EXPECT_EQ(results[t].info, t == 0 ? 0 : kInfoInvalidPivots) << t;
}

}  // namespace
}  // namespace linalgd::test
