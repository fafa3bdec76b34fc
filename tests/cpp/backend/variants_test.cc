// What operations become when an option is set.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Variants);

// Its columns are all equally long, to a few roundings, at every step.
Matrix Kahan(int64_t n) {
  return Matrix::Of(n, n, [](int64_t i, int64_t j) {
    return std::pow(std::sin(1.2L), i) * (i == j ? 1 : (i < j ? -std::cos(1.2L) : 0));
  });
}

Matrix Rows(const Matrix& a, int64_t first, int64_t count) {
  return Matrix::Of(count, a.cols, [&](int64_t i, int64_t j) { return a(first + i, j); });
}

TEST_P(Variants, PivotedQrTakesTheLongestColumn) {
  for (const Case& c : std::vector<Case>{{1, 1}, {3, 3}, {12, 12}, {35, 35}, {40, 5}, {5, 40}}) {
    const int64_t k = std::min(c.rows, c.cols);
    Matrices a = make.General(c.rows, c.cols);
    a.insert(a.end(), {make.Round(Kahan(k).Resized(c.rows, c.cols)), Matrix::Zeros(c.rows, c.cols),
                       make.Conditioned(c.rows, c.cols, 2, k / 2)});
    const QrMode mode = c.cols == 5 ? QrMode::kComplete : QrMode::kReduced;
    const auto results = Run(Op::kQr, {a}, {.mode = mode, .pivoting = true});
    const auto without_q = Run(Op::kQr, {a}, {.mode = QrMode::kR, .pivoting = true});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Matrix& r = results[t][1];
      std::set<int64_t> taken;
      const Matrix permuted = Matrix::Of(c.rows, c.cols, [&](int64_t i, int64_t j) {
        return a[t](i, *taken.insert(std::llround(results[t][2](j).real())).first);
      });
      EXPECT_EQ(std::ssize(taken), c.cols);
      EXPECT_LT(Ratio(permuted - results[t][0] * r, c.rows * a[t].Norm() * eps()), kThreshold);
      EXPECT_LT(OrthogonalityRatio(results[t][0], eps()), kThreshold);
      EXPECT_EQ(without_q[t].outputs, (Matrices{r.Resized(k, c.cols), results[t][2]}));
      for (int64_t j = 0; j < c.cols; ++j) {
        Wide squares = 0;
        for (int64_t i = std::min(j, k - 1); i >= 0; --i) {
          squares += std::norm(r(i, j));
          ASSERT_LE(std::sqrt(squares),
                    std::abs(r(i, i)) * (1 + (kThreshold * ulp())) + make.smallest());
        }
      }
    }
  }
}

TEST_P(Variants, ASubsetOfEigenpairsMayCutACluster) {
  for (const int64_t n : {1, 6, 34, 57, 67}) {
    Matrices a = make.Hermitian(n);
    if (n > 34) a = {a[2], a[3], a[8]};
    const Matrices b(a.size(), make.PositiveDefinite(n)[3]);
    const int64_t first = n / 3;
    const int64_t count = n / 2 - first + 1;
    const Options options{.subset_by_index = {2, {first, n / 2}}};
    const auto whole = Run(Op::kEigvalsh, {a});
    const auto pairs = Run(Op::kEigh, {a}, options);
    const auto values = Run(Op::kEigvalsh, {a}, options);
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat("order ", n, ", type ", t));
      const Wide scale = n * a[t].Norm() * ulp();
      const Matrix& v = pairs[t][1];
      for (const Matrix& w : {pairs[t][0], values[t][0]})
        EXPECT_LT(Ratio((w - Rows(whole[t][0], first, count)).Adjoint(), scale), kEighThreshold);
      EXPECT_LT(Ratio(a[t] * v - v.ScaledBy(pairs[t][0]), scale), kEighThreshold);
      EXPECT_LT(OrthogonalityRatio(v, ulp()), kEighThreshold);
    }
    const size_t last = std::min<size_t>(8, a.size() - 1);
    const Result pencil = Run(Op::kEigh, {Matrices{a[last]}, Matrices{b[last]}}, options)[0];
    const Matrix& v = pencil[1];
    EXPECT_EQ(v.cols, count);
    EXPECT_LT(
        Ratio(a[last] * v - b[last] * v.ScaledBy(pencil[0]), n * a[last].Norm() * v.Norm() * ulp()),
        kEighThreshold);
  }
}

// Its error is that of the whole spectrum, which its check cannot see.
TEST_P(Variants, TheLowestModeOfAnIllConditionedPencilPassesItsCheck) {
  const Matrices a(8, make.PositiveDefinite(10)[3]);
  const Matrices b = Map(a, [&](const Matrix&) {
    const Matrix root = make.Conditioned(10, 10, 100);
    return make.Round(root * root.Adjoint());
  });
  const auto whole = Run(Op::kEigh, {a, b});
  const auto lowest = Run(Op::kEigh, {a, b}, {.subset_by_index = {2, {0, 0}}});
  for (size_t t = 0; t < a.size(); ++t) {
    const Wide scale = 10 * whole[t][0](9).real() * ulp();
    EXPECT_LT(Ratio(lowest[t][0] - Rows(whole[t][0], 0, 1), scale), kEighThreshold);
  }
}

TEST_P(Variants, TheLargestSingularTripletsAreThoseOfTheWhole) {
  for (const Case& c : std::vector<Case>{
           {1, 1}, {7, 7}, {34, 34}, {70, 6}, {6, 70}, {57, 57}, {72, 72}, {66, 75}}) {
    const int64_t k = (std::min(c.rows, c.cols) + 2) / 3;
    const Matrices a =
        k < 16 ? make.ForSvd(c.rows, c.cols)
               : Matrices{make.Random(c.rows, c.cols), make.Conditioned(c.rows, c.cols, 10, 2)};
    const auto whole = Run(Op::kSvdvals, {a});
    const auto triplets = Run(Op::kSvd, {a}, {.k = k});
    const auto values = Run(Op::kSvdvals, {a}, {.k = k});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Wide scale = std::max(c.rows, c.cols) * a[t].Norm() * ulp();
      const Matrix& u = triplets[t][0];
      const Matrix v = triplets[t][2].Adjoint();
      for (const Matrix& s : {triplets[t][1], values[t][0]})
        EXPECT_LT(Ratio((s - Rows(whole[t][0], 0, k)).Adjoint(), scale), kSvdThreshold);
      EXPECT_LT(Ratio(a[t] * v - u.ScaledBy(triplets[t][1]), scale), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(u, ulp()), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(v, ulp()), kSvdThreshold);
    }
  }
}

TEST_P(Variants, AnOverlapOfCondition1e17LosesItsNullDirections) {
  for (const int64_t n : {2, 9, 34}) {
    const int64_t rank = n - 1 - (n / 4);
    const Matrix q = make.Unitary(n, n);
    const Matrix s = Matrix::Of(
        n, 1, [&](int64_t i, int64_t) { return i < rank ? 1 - (0.5L * i / n) : 1e-17L; });
    const Matrix overlap = make.Round(q.ScaledBy(s) * q.Adjoint());
    const Matrices a(5, make.Hermitian(n)[8]);
    const Matrices b = {overlap, make.Round(Number(0x1p-41L) * overlap), Matrix::Zeros(n, n),
                        Matrix::Identity(n),
                        make.Round(overlap - Number(0.1L) * Matrix::Identity(n))};
    const auto results = Run(Op::kEigh, {a, b}, {.rcond = 1e-4});
    EXPECT_EQ(results[4].info, n + 1);
    for (size_t t = 0; t < 4; ++t) {
      SCOPED_TRACE(Cat("order ", n, ", matrix ", t));
      const int64_t kept = t < 2 ? rank : (t == 2 ? 0 : n);
      ASSERT_EQ(results[t][2](0), Number(kept));
      const Matrix v = results[t][1].Resized(n, kept);
      const Matrix w = Matrix::Diagonal(results[t][0].Resized(kept, 1), kept, kept);
      EXPECT_EQ(results[t][1], v.Resized(n, n));
      for (int64_t k = kept; k < n; ++k) EXPECT_EQ(results[t][0](k), Number(INFINITY));
      EXPECT_LT(Ratio(v.Adjoint() * b[t] * v - Matrix::Identity(kept), n * ulp()), kEighThreshold);
      EXPECT_LT(Ratio(v.Adjoint() * a[t] * v - w, n * a[t].Norm() * ulp() / b[t].Norm()),
                kEighThreshold);
      if (t < 2) {
        EXPECT_LT(Ratio(Rows(q.Adjoint(), rank, n - rank) * v, n * v.Norm() * ulp()),
                  kEighThreshold);
      }
    }
  }
}

TEST_P(Variants, ATruncatedEigenproblemFailsJustWhereAnEigenvalueOverflows) {
  const Number huge = 3 / make.smallest();  // Three quarters of the largest number.
  const Matrices a = {
      {2, 2, {huge, huge, huge, huge}}, {2, 2, {huge, 0, 0, huge}}, {2, 2, {1, huge, huge, 1}}};
  const Matrices b = {Matrix::Identity(2), {2, 2, {1, 0, 0, 0}}, {2, 2, {0.25, 0, 0, 0}}};
  const auto results = Run(Op::kEigh, {a, b}, {.rcond = 1e-3});
  EXPECT_EQ(results[0].info, kInfoOverflow);
  EXPECT_EQ(results[1].info, 0);
  EXPECT_EQ(results[1][0], (Matrix{2, 1, {huge, INFINITY}}));
  EXPECT_EQ(results[2][0], (Matrix{2, 1, {4, INFINITY}}));
}

TEST_P(Variants, ConditionEstimatesAreWithinTenTimesOfTheTruth) {
  for (const int64_t n : {1, 2, 5, 16, 19, 32, 33, 70}) {
    Matrices a = make.Scalings(make.Conditioned(n, n, 30));
    for (const Wide condition : {1.0L, 100.0L, 0.001L / eps()})
      for (int copy = 0; copy < 4; ++copy) a.push_back(make.Conditioned(n, n, condition));
    a.push_back(make.Round(Kahan(std::min<int64_t>(n, 16)).Resized(n, n) +
                           Number(0.01L) * Matrix::Identity(n)));
    const Matrices b = RightHandSides(a, 1 + (n % 2));
    const auto solved = Run(Op::kSolve, {a, b}, {.condition = true});
    const auto inverted = Run(Op::kInv, {a}, {.condition = true});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat("order ", n, ", type ", t));
      const Wide condition = a[t].Norm() * a[t].Inverse().Norm();
      EXPECT_LT(SolveRatio(a[t], solved[t][0], b[t]), kThreshold);
      EXPECT_GT(solved[t][1](0).real() * condition, 0.9);
      // Up to order 32 it is no estimate.
      EXPECT_LT(solved[t][1](0).real() * condition, n <= 32 ? 1.1 : 10);
      EXPECT_NEAR(inverted[t][1](0).real() * condition, 1, 0.1);
    }
  }
}

// A GPU has other paths for a broadcast matrix, and for many right-hand sides.
TEST_P(Variants, EveryPathFindsTheOneLargeColumnOfAnInverse) {
  for (const int64_t n : {6, 67}) {
    // The large entries of the column sum to 0.
    Matrix inverse = Matrix::Identity(n) + Number(0.1L / n) * make.Random(n, n);
    inverse(0, n - 2) += 40;
    inverse(1, n - 2) -= 40;
    const Matrices a = make.Scalings(make.Round(inverse.Inverse()));
    const Wide condition = a[0].Norm() * a[0].Inverse().Norm();
    Operand shared(Matrices{a[0]});
    shared.batch = Shape{1};
    for (const auto& results :
         {Run(Op::kSolve, {a, RightHandSides(a, 1)}, {.condition = true}),
          Run(Op::kSolve, {a, RightHandSides(a, 40)}, {.condition = true}),
          Run(Op::kSolve, {shared, RightHandSides({a[0], a[0]}, 1)}, {.condition = true})}) {
      for (const Result& result : results) EXPECT_NEAR(result[1](0).real() * condition, 1, 0.01);
    }
  }
}

TEST_P(Variants, AConditionNumberOutOfRangeGivesNextToZero) {
  for (const int64_t n : {5, 40}) {
    Matrix a = Matrix::Identity(n);
    for (int64_t k = 1; k < n; ++k) a(k - 1, k) = 1 / std::sqrt(make.smallest());
    const Matrices first = {Matrix::Identity(n).Resized(n, 1)};
    const Result result = Run(Op::kSolve, {Matrices{make.Round(a)}, first}, {.condition = true})[0];
    EXPECT_EQ(result[0], first[0]);
    EXPECT_LE(result[1](0).real(), make.smallest());
  }
}

TEST_P(Variants, AMatrixOfRankOneIsSingularOrHasNoDigit) {
  const Matrices a = {{2, 2, {4, 4, 12, 12}}, {3, 3, {1, 2, 3, 4, 5, 6, 7, 8, 9}}};
  for (const Matrix& one : a) {
    for (const Result& result :
         {Run(Op::kSolve, {Matrices{one}, Matrices{one}}, {.condition = true})[0],
          Run(Op::kInv, {Matrices{one}}, {.condition = true})[0]})
      EXPECT_TRUE(result.info > 0 || result[1](0).real() < ulp());
  }
}

TEST_P(Variants, OnlyAMatrixThatFailsGetsJitter) {
  for (const int64_t n : {2, 7, 40}) {
    const Matrix q = make.Unitary(n, n);
    const auto with = [&](Wide least) {
      const Matrix w = Matrix::Of(n, 1, [&](int64_t i, int64_t) { return i == 0 ? least : 8; });
      return make.Round(q.ScaledBy(w) * q.Adjoint());
    };
    const Matrices a = {with(-0.2L), with(1), with(-7), with(-0.002L)};
    const bool upper = n == 7;
    const auto results = Run(Op::kCholesky, {ReadAsHermitian(a, upper)},
                             {.upper = upper, .jitter = {2, {1e-3, 0.1}}});
    EXPECT_GT(results[2].info, 0);
    for (const auto& [t, least, share] :
         {std::tuple{0, -0.2L, 0.1L}, {1, 1, 0}, {3, -0.002L, 1e-3L}}) {
      const Number added = results[t][1](0);
      const Matrix l = upper ? results[t][0].Adjoint() : results[t][0];
      EXPECT_NEAR(added.real(), share * (least + (8 * (n - 1))) / n,
                  share * kThreshold * 8 * ulp());
      EXPECT_LT(
          Ratio(a[t] + added * Matrix::Identity(n) - l * l.Adjoint(), n * a[t].Norm() * eps()),
          kThreshold);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
