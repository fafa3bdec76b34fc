#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Lu);

// P^T L U.
Matrix Rebuild(const Matrix& lu, const Matrix& pivots) {
  const int64_t k = pivots.rows;
  Matrix a = lu.Resized(lu.rows, k).Triangle(false).WithDiagonal(1) *
             lu.Resized(k, lu.cols).Triangle(true);
  for (int64_t i = k - 1; i >= 0; --i) {
    const auto other = static_cast<int64_t>(pivots(i).real()) - 1;
    if (other < i || other >= a.rows) throw std::out_of_range(Cat("pivot ", i, " is ", other + 1));
    for (int64_t j = 0; j < a.cols; ++j) std::swap(a(i, j), a(other, j));
  }
  return a;
}

Matrix WithZeroColumns(const Matrix& a, int64_t first, int64_t end) {
  return Matrix::Of(a.rows, a.cols,
                    [&](int64_t i, int64_t j) { return j >= first && j < end ? 0 : a(i, j); });
}

TEST_P(Lu, FactorsRegularAndSingularMatrices) {
  for (const Case& c : AllCases()) {
    const int64_t k = std::min(c.rows, c.cols);
    Matrices a = make.General(c.rows, c.cols);
    std::vector<int64_t> infos(a.size(), 0);
    const auto check = [&] {
      const auto results = Run(Op::kLuFactor, {a}, {}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat(c, ", type ", t, " of ", a.size()));
        // The leading square of a wide matrix is worse conditioned than the whole. At a condition
        // number of 0.1 / eps, rounding may leave it a last pivot of exactly zero, in LAPACK too.
        constexpr size_t kWorstConditioned = 4;
        const bool vanished =
            t == kWorstConditioned && c.rows < c.cols && results[t][0](k - 1, k - 1) == Number(0);
        EXPECT_EQ(results[t].info, vanished ? k : infos[t]);
        EXPECT_LT(Ratio(Rebuild(results[t][0], results[t][1]) - a[t], c.cols * a[t].Norm() * eps()),
                  kThreshold);
      }
    };
    check();
    for (const auto& [first, end] :
         {std::pair<int64_t, int64_t>{0, 1}, {k - 1, k}, {k / 2, c.cols}}) {
      a.push_back(WithZeroColumns(make.Random(c.rows, c.cols), first, end));
      infos.push_back(first + 1);
    }
    check();
  }
}

// Both sides of each number of rows that a GPU's lane holds. In the widest type, the last two go by
// panels that end in a block which is not square.
TEST_P(Lu, FactorsEachHeight) {
  const std::vector<std::pair<int64_t, int64_t>> shapes = {{64, 64},  {96, 20},   {97, 21},
                                                           {128, 18}, {35, 130},  {256, 9},
                                                           {257, 9},  {129, 118}, {118, 128}};
  for (const auto& [m, n] : shapes) {
    SCOPED_TRACE(Cat(m, " x ", n));
    const int64_t k = std::min(m, n);
    Matrices a(2, make.Random(m, n));
    a[1] = WithZeroColumns(a[1], k - 2, k - 1);
    a[0](m - 1, n - 1) = kNan;
    const auto results = Run(Op::kLuFactor, {a});
    EXPECT_EQ(results[0].info, kInfoNotFinite);
    EXPECT_TRUE(results[0][0].AllNan());
    EXPECT_EQ(results[0][1].Norm(), 0);
    EXPECT_EQ(results[1].info, k - 1);
    EXPECT_LT(Ratio(Rebuild(results[1][0], results[1][1]) - a[1], n * a[1].Norm() * eps()),
              kThreshold);
  }
}

TEST_P(Lu, PivotsOnTheLastBit) {
  for (const int64_t n : {9, 40, 70}) {
    // The largest lies between two others, and in the last matrix one lane has all three.
    const int64_t gap = n > 64 ? 32 : n / 3;
    Matrix a = Matrix::Identity(n);
    a(1, 0) = a(1 + (2 * gap), 0) = 1;
    a(1 + gap, 0) = -1 - ulp();
    EXPECT_EQ(Run(Op::kLuFactor, {Matrices{a}})[0][1](0).real(), 2 + gap) << n;
  }
}

TEST_P(Lu, PivotsAsLapackDoesAmongEqualEntries) {
  for (const int64_t n : {3, 9, 32, 40}) {
    // After the first exchange, rows 1 and n tie in column 2, and the earlier place must win.
    Matrix a = Matrix::Identity(n);
    a(n - 1, 0) = 2;
    a(0, 1) = 1;
    const Matrix ones = Matrix::Of(n, n, [](int64_t, int64_t) { return 1; });
    const auto results = Run(Op::kLuFactor, {Matrices{a, ones}});
    EXPECT_EQ(results[0][1](0).real(), n);
    EXPECT_EQ(results[0][1](1).real(), 2);
    EXPECT_EQ(results[1].info, 2);
    EXPECT_EQ(results[1][1], Matrix::Of(n, 1, [](int64_t i, int64_t) { return i + 1; }));
    EXPECT_EQ(Rebuild(results[1][0], results[1][1]), ones);
  }
}

TEST_P(Lu, FactorsWithoutPivoting) {
  for (const Case& c : AllCases()) {
    SCOPED_TRACE(c);
    const int64_t k = std::min(c.rows, c.cols);
    // Pivoting would exchange the rows of the second, and its first pivot is zero.
    const Matrix dominant = make.Random(c.rows, c.cols).WithDiagonal(4 * k);
    Matrix stuck = dominant;
    stuck(0, 0) = 0;
    const auto results =
        Run(Op::kLuFactor, {Matrices{dominant, stuck}}, {.no_pivot = true}, c.per_call);
    const Matrix unmoved = Matrix::Of(k, 1, [](int64_t i, int64_t) { return i + 1; });
    EXPECT_EQ(results[0].info, 0);
    EXPECT_LT(
        Ratio(Rebuild(results[0][0], results[0][1]) - dominant, c.cols * dominant.Norm() * eps()),
        kThreshold);
    EXPECT_EQ(results[1].info, 1);
    EXPECT_EQ(results[1][1], unmoved);
    EXPECT_TRUE(std::isfinite(results[1][0].Norm()));
  }
}

TEST_P(Lu, Solves) {
  for (const Case& c : SquareCases()) {
    const Matrices a = make.General(c.rows, c.rows);
    const Matrices inverses = Map(a, &Matrix::Inverse);
    std::vector<int64_t> widths = {1, 2, 15};
    if (c.rows == 5) widths.insert(widths.end(), {256, 257});
    if (c.rows == 33 && c.per_call == 0) widths.insert(widths.end(), {24, 25, 32, 33});
    for (const int64_t columns : widths) {
      const Matrices b = RightHandSides(a, columns);
      const auto results = Run(Op::kSolve, {a, b}, {}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat(c, ", type ", t, ", columns ", columns));
        const Matrix exact = inverses[t] * b[t];
        const Wide condition = a[t].Norm() * inverses[t].Norm();
        EXPECT_EQ(results[t].info, 0);
        EXPECT_LT(SolveRatio(a[t], results[t][0], b[t]), kThreshold);
        EXPECT_LT(Ratio(results[t][0] - exact, exact.Norm() * condition * eps()), kThreshold);
      }
    }
  }
}

TEST_P(Lu, SolvesFromFactors) {
  for (const Case& c : SquareCases()) {
    const Matrices a = make.General(c.rows, c.rows);
    const auto factors = Run(Op::kLuFactor, {a});
    for (const Transpose trans : {Transpose::kNo, Transpose::kYes, Transpose::kConjugate}) {
      const Matrices used = Map(a, [&](const Matrix& one) { return one.Apply(trans); });
      const Matrices b = RightHandSides(used, c.rows == 3 ? 257 : 1 + (c.rows % 3));
      const auto results =
          Run(Op::kLuSolve, {Outputs(factors, 0), Operand::Pivots(Outputs(factors, 1)), b},
              {.trans = trans}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        EXPECT_LT(SolveRatio(used[t], results[t][0], b[t]), kThreshold)
            << c << ", type " << t << ", trans " << static_cast<int>(trans);
      }
    }
  }
}

TEST_P(Lu, RefusesInvalidPivots) {
  for (const int64_t n : {3, 32, 33}) {
    const Matrix valid = Matrix::Of(n, 1, [&](int64_t, int64_t) { return n; });
    Matrices pivots;
    for (const int64_t bad :
         {int64_t{0}, int64_t{-1}, int64_t{1}, n + 1, int64_t{INT32_MAX}, int64_t{INT32_MIN}}) {
      pivots.insert(pivots.end(), {valid, valid});
      pivots.back()(1) = bad;
    }
    const Matrices lu(pivots.size(), Matrix::Identity(n));
    const auto results =
        Run(Op::kLuSolve, {lu, Operand::Pivots(pivots), make.RandomLike(lu, n, 2)});
    for (size_t t = 0; t < results.size(); ++t) {
      EXPECT_EQ(results[t].info, t % 2 == 0 ? 0 : kInfoInvalidPivots) << n << ", " << t;
      EXPECT_EQ(results[t][0].AllNan(), t % 2 == 1);
    }
  }
}

TEST_P(Lu, Inverts) {
  for (const Case& c : SquareCases()) {
    const Matrices a = make.General(c.rows, c.rows);
    const auto results = Run(Op::kInv, {a}, {}, c.per_call);
    for (size_t t = 0; t < a.size(); ++t) {
      const Matrix& inverse = results[t][0];
      EXPECT_LT(Ratio(Matrix::Identity(c.rows) - inverse * a[t],
                      c.rows * a[t].Norm() * inverse.Norm() * eps()),
                kThreshold)
          << c << ", type " << t;
    }
  }
}

TEST_P(Lu, ReportsTheFirstZeroPivot) {
  for (const Case& c : SquareCases()) {
    SCOPED_TRACE(c);
    const int64_t n = c.rows;
    const Matrix good = make.Conditioned(n, n, 2);
    const Matrices a = {WithZeroColumns(good, n - 1, n), good, WithZeroColumns(good, n / 2, n)};
    const auto factors = Run(Op::kLuFactor, {a});
    const Matrices b = RightHandSides(a, 1);
    for (const auto& results :
         {Run(Op::kInv, {a}, {}, c.per_call), Run(Op::kSolve, {a, b}, {}, c.per_call),
          Run(Op::kLuSolve, {Outputs(factors, 0), Operand::Pivots(Outputs(factors, 1)), b})}) {
      EXPECT_EQ(results[0].info, n);
      EXPECT_EQ(results[1].info, 0);
      EXPECT_EQ(results[2].info, (n / 2) + 1);
      EXPECT_TRUE(results[0][0].AllNan() && results[2][0].AllNan());
      EXPECT_TRUE(std::isfinite(results[1][0].Norm()));
    }
  }
}

TEST_P(Lu, FindsDeterminants) {
  for (const Case& c : SquareCases()) {
    SCOPED_TRACE(c);
    const int64_t n = c.rows;
    // A similarity transformation of a known diagonal, with its first two rows exchanged.
    const Matrix q = make.Unitary(n, n);
    const Matrix phases = make.Random(n, 1);
    const Matrix diagonal = Matrix::Of(n, 1, [&](int64_t i, int64_t) {
      return phases(i) / std::abs(phases(i)) * (i % 2 == 0 ? 1.25L : 0.75L);
    });
    Matrix base = q * Matrix::Diagonal(diagonal, n, n) * q.Adjoint();
    Number det = n > 1 ? -1 : 1;
    for (int64_t j = 0; j < n; ++j) {
      det *= diagonal(j);
      std::swap(base(0, j), base(std::min<int64_t>(1, n - 1), j));
    }
    Matrices a = make.Scalings(make.Round(base));
    a.push_back(WithZeroColumns(a[0], n / 2, n));

    const auto dets = Run(Op::kDet, {a}, {}, c.per_call);
    const auto logs = Run(Op::kSlogdet, {a}, {}, c.per_call);
    EXPECT_LT(std::abs(dets[0][0](0) / det - 1.0L) / (n * eps()), kThreshold);
    for (size_t t = 0; t < 3; ++t) {
      const Wide expected = std::log(std::abs(det)) + (n * std::log(a[t].Norm() / a[0].Norm()));
      EXPECT_LT(std::abs(logs[t][0](0) - det / std::abs(det)) / (n * eps()), kThreshold);
      EXPECT_LT(std::abs(logs[t][1](0) - expected) / ((n + std::abs(expected)) * eps()),
                kThreshold);
    }
    EXPECT_TRUE(dets[3].info == 0 && logs[3].info == 0);
    EXPECT_TRUE(dets[3][0](0) == 0.0L && logs[3][0](0) == 0.0L);
    EXPECT_EQ(logs[3][1](0).real(), -INFINITY);
  }
}

TEST_P(Lu, DeterminantDoesNotOverflowOnTheWay) {
  for (const int64_t n : {8, 40}) {
    const Wide tiny = make.smallest() * 16;
    const Matrix a = Matrix::Diagonal(
        Matrix::Of(n, 1, [&](int64_t i, int64_t) { return i < n / 2 ? 1 / tiny : tiny; }), n, n);
    EXPECT_EQ(Run(Op::kDet, {Matrices{a}})[0][0](0), Number(1));
    EXPECT_EQ(Run(Op::kSlogdet, {Matrices{a}})[0][1](0), Number(0));
  }
}

}  // namespace
}  // namespace linalgd::test
