#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Cholesky);
LINALGD_BACKEND_SUITE(Triangular);

TEST_P(Cholesky, FactorsSolvesAndInverts) {
  for (const Case& c : SquareCases()) {
    const int64_t n = c.rows;
    const Matrices a = make.PositiveDefinite(n);
    for (const bool upper : {false, true}) {
      const Options options{.upper = upper};
      const auto factors = Run(Op::kCholesky, {ReadAsHermitian(a, upper)}, options, c.per_call);
      const Matrices given =
          Map(Outputs(factors, 0), [&](auto& f) { return f.Triangle(upper, kNan); });
      const Matrices b = RightHandSides(a, n == 3 ? 257 : 1 + (n % 4));
      const auto solutions = Run(Op::kCholeskySolve, {given, b}, options, c.per_call);
      const auto inverses = Run(Op::kCholeskyInverse, {given}, options, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat(c, ", type ", t, ", upper ", upper));
        const Matrix l = upper ? factors[t][0].Adjoint() : factors[t][0];
        const Matrix& inverse = inverses[t][0];
        EXPECT_EQ(factors[t].info, 0);
        EXPECT_EQ(l, l.Triangle(false));
        EXPECT_LT(Ratio(l * l.Adjoint() - a[t], n * a[t].Norm() * eps()), kThreshold);
        EXPECT_LT(SolveRatio(a[t], solutions[t][0], b[t]), kThreshold);
        EXPECT_EQ(inverse, inverse.Adjoint());
        EXPECT_LT(
            Ratio(Matrix::Identity(n) - a[t] * inverse, n * a[t].Norm() * inverse.Norm() * eps()),
            kThreshold);
      }
    }
  }
}

TEST_P(Cholesky, ReportsTheFirstFailingMinor) {
  for (const Case& c : SquareCases()) {
    const int64_t n = c.rows;
    const Matrix good = make.PositiveDefinite(n)[3];
    const std::vector<int64_t> zeroed = {0, -1, n / 2, n - 1};
    Matrices a;
    for (const int64_t k : zeroed) {
      a.push_back(Matrix::Of(
          n, n, [&](int64_t i, int64_t j) { return i == k || j == k ? 0 : good(i, j); }));
    }
    for (const bool upper : {false, true}) {
      const auto results = Run(Op::kCholesky, {a}, {.upper = upper}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        EXPECT_EQ(results[t].info, zeroed[t] + 1) << c;
        EXPECT_EQ(results[t][0].AllNan(), zeroed[t] >= 0) << c;
      }
    }
  }
}

TEST_P(Cholesky, ReportsAMinorThatOverflows) {
  for (const int64_t n : {3, 40}) {
    Matrix a = Matrix::Identity(n);
    a(0, 0) = make.smallest() * 4;
    a(2, 0) = 1 / (make.smallest() * 4);
    EXPECT_EQ(Run(Op::kCholesky, {Matrices{a, a}})[1].info, 3);
  }
}

TEST_P(Triangular, Solves) {
  for (const Case& c : SquareCases()) {
    for (const int kind : {0, 1, 2, 3}) {
      const bool upper = kind % 2 == 1;
      const bool unit = kind >= 2;
      const Matrices a = make.Triangular(c.rows, upper, unit);
      const Matrices given = Map(a, [&](const Matrix& one) {
        return unit ? one.Triangle(upper, kNan).WithDiagonal(kNan) : one.Triangle(upper, kNan);
      });
      for (const Transpose trans : {Transpose::kNo, Transpose::kYes, Transpose::kConjugate}) {
        const Matrices used = Map(a, [&](const Matrix& one) { return one.Apply(trans); });
        const Matrices b = RightHandSides(used, c.rows == 3 ? 257 : 1 + kind);
        const auto results =
            Run(Op::kSolveTriangular, {given, b},
                {.unit_diagonal = unit, .upper = upper, .trans = trans}, c.per_call);
        for (size_t t = 0; t < a.size(); ++t) {
          EXPECT_LT(SolveRatio(used[t], results[t][0], b[t]), kThreshold)
              << c << ", type " << t << ", kind " << kind << ", trans " << static_cast<int>(trans);
        }
      }
    }
  }
}

TEST_P(Triangular, ReportsTheFirstZeroOnTheDiagonal) {
  for (const int64_t n : {1, 4, 32, 33}) {
    Matrices a(2, Matrix::Identity(n));
    a[0](n - 1, n - 1) = a[0](n / 2, n / 2) = 0;
    const Matrices b = make.RandomLike(a, n, 2);
    const Options options{.upper = true};
    for (const auto& results :
         {Run(Op::kSolveTriangular, {a, b}, options), Run(Op::kCholeskySolve, {a, b}, options),
          Run(Op::kCholeskyInverse, {a})}) {
      EXPECT_EQ(results[0].info, (n / 2) + 1);
      EXPECT_TRUE(results[0][0].AllNan());
      EXPECT_EQ(results[1].info, 0);
    }
  }
}

TEST_P(Triangular, AnOverflowingSolveHarmsNoNeighbour) {
  for (const int64_t n : {4, 33}) {
    const Matrices a = {make.Random(n, n).WithDiagonal(make.smallest()), Matrix::Identity(n)};
    const Matrices b = make.RandomLike(a, n, 1);
    Manner manner;
    const auto results = Run(Op::kSolveTriangular, {a, b}, {.upper = false});
    EXPECT_EQ(manner.findings.missed, Indices{0});
    EXPECT_FALSE(std::isfinite(results[0][0].Norm()));
    EXPECT_EQ(results[1][0], b[1]);
  }
}

}  // namespace
}  // namespace linalgd::test
