#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Qr);
LINALGD_BACKEND_SUITE(Lstsq);

// The m x m product of the reflectors, one by one.
Matrix ExplicitQ(const Matrix& h, const Matrix& tau) {
  Matrix q = Matrix::Identity(h.rows);
  const Matrix all = h.Triangle(false).WithDiagonal(1);
  for (int64_t k = 0; k < tau.rows; ++k) {
    const Matrix v = Matrix::Of(h.rows, 1, [&](int64_t i, int64_t) { return all(i, k); });
    q = q - (tau(k) * (q * v)) * v.Adjoint();
  }
  return q;
}

TEST_P(Qr, FactorsInEveryMode) {
  for (const Case& c : AllCases()) {
    const int64_t m = c.rows;
    const int64_t k = std::min(m, c.cols);
    Matrices a = make.General(m, c.cols);
    // Rank-deficient, nearly orthogonal, and with columns and rows of very different sizes.
    const Matrix g = make.Random(m, c.cols);
    const Wide tiny = std::sqrt(make.smallest()) * eps();
    a.insert(
        a.end(),
        {Matrix::Zeros(m, c.cols), Matrix::Of(m, c.cols, [](int64_t, int64_t) { return 1; }),
         make.Conditioned(m, c.cols, 2, k / 2),
         make.Round(Matrix::Identity(k).Resized(m, c.cols) + Number(eps()) * g),
         make.Round(Matrix::Of(
             m, c.cols, [&](int64_t i, int64_t j) { return g(i, j) * (j % 2 == 0 ? tiny : 1); })),
         make.Round(Matrix::Of(m, c.cols, [&](int64_t i, int64_t j) {
           return g(i, j) * (i > 0 ? tiny * 1e6L : 1);
         }))});
    const auto only_r = Run(Op::kQr, {a}, {.mode = QrMode::kR}, c.per_call);
    for (const QrMode mode : {QrMode::kReduced, QrMode::kComplete}) {
      if (mode == QrMode::kComplete && m > 100) continue;
      const auto results = Run(Op::kQr, {a}, {.mode = mode}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        SCOPED_TRACE(Cat(c, ", type ", t, ", mode ", static_cast<int>(mode)));
        const Matrix& q = results[t][0];
        const Matrix& r = results[t][1];
        EXPECT_EQ(q.cols, mode == QrMode::kComplete ? m : k);
        EXPECT_EQ(r, r.Triangle(true));
        EXPECT_EQ(only_r[t][0], r.Resized(k, c.cols));
        EXPECT_LT(Ratio(r - q.Adjoint() * a[t], m * a[t].Norm() * eps()), kThreshold);
        EXPECT_LT(OrthogonalityRatio(q, eps()), kThreshold);
      }
    }
  }
}

TEST_P(Qr, FormsAndAppliesLapacksReflectors) {
  for (const Case& c : AllCases()) {
    const int64_t m = c.rows;
    const int64_t k = std::min(m, c.cols);
    if (m > 100) continue;
    const Matrices a = {make.Random(m, c.cols), make.General(m, c.cols)[1], make.Random(m, c.cols)};
    const auto compact = Run(Op::kGeqrf, {a}, {}, c.per_call);
    for (size_t t = 0; t < a.size(); ++t) {
      const Matrix q = ExplicitQ(compact[t][0], compact[t][1]);
      EXPECT_LT(Ratio(compact[t][0].Triangle(true) - q.Adjoint() * a[t], m * a[t].Norm() * eps()),
                kThreshold)
          << c;
    }

    for (const int64_t used : {k, k / 2}) {
      SCOPED_TRACE(Cat(c, ", reflectors ", used));
      const Matrices tau =
          Map(Outputs(compact, 1), [&](auto& all) { return all.Resized(used, 1); });
      const Matrices h = Map(Outputs(compact, 0), [&](const Matrix& all) {
        return Matrix::Of(
            m, c.cols, [&](int64_t i, int64_t j) { return i > j && j < used ? all(i, j) : kNan; });
      });
      Matrices q;
      for (size_t t = 0; t < a.size(); ++t) q.push_back(ExplicitQ(compact[t][0], tau[t]));
      const auto formed = Run(Op::kOrgqr, {h, Operand::Vectors(tau)}, {}, c.per_call);
      for (size_t t = 0; t < a.size(); ++t) {
        EXPECT_LT(Ratio(formed[t][0] - q[t].Resized(m, k), m * eps()), kThreshold);
      }
      for (const int kind : {0, 1, 2, 3}) {
        const Options options{.right = kind % 2 == 1, .adjoint = kind >= 2};
        const int64_t other = m == 5 ? 1024 : 3;
        const Matrices x =
            options.right ? make.RandomLike(a, other, m) : make.RandomLike(a, m, other);
        const auto products = Run(Op::kOrmqr, {h, Operand::Vectors(tau), x}, options, c.per_call);
        for (size_t t = 0; t < a.size(); ++t) {
          const Matrix factor = options.adjoint ? q[t].Adjoint() : q[t];
          const Matrix expected = options.right ? x[t] * factor : factor * x[t];
          EXPECT_LT(Ratio(products[t][0] - expected, m * x[t].Norm() * eps()), kThreshold) << kind;
        }
      }
    }
  }
}

TEST_P(Lstsq, FindsTheLeastNormSolutionAtAnyRankAndScale) {
  for (const Case& c : AllCases()) {
    const int64_t m = c.rows;
    const int64_t n = c.cols;
    const int64_t k = std::min(m, n);
    const auto longer = static_cast<Wide>(std::max(m, n));
    Matrices a;
    Matrices projectors;  // Onto the row space, where the solution of least norm lies.
    std::vector<int64_t> ranks;
    for (const int64_t rank : {k, (3 * k) / 4, int64_t{0}}) {
      const Matrix v = make.Unitary(n, rank);
      const Matrix base = make.Conditioned(m, rank, 2) * v.Adjoint();
      for (const Matrix& scaled : make.Scalings(make.Round(base))) {
        a.push_back(scaled);
        projectors.push_back(v * v.Adjoint());
        ranks.push_back(rank);
      }
    }
    const int64_t columns = m == 8 ? 1 : 1 + (m % 3);
    const Matrices consistent = RightHandSides(a, columns);
    const Matrices noisy = Map(a, [&](const Matrix& one) {
      return make.Round(Number(one.Norm() == 0 ? 1 : one.Norm() / longer) *
                        make.Random(m, columns));
    });
    const auto exact = Run(Op::kLstsq, {a, consistent}, {}, c.per_call);
    const auto fitted = Run(Op::kLstsq, {a, noisy}, {}, c.per_call);
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Matrix& x = fitted[t][0];
      const Matrix residual = noisy[t] - a[t] * x;
      EXPECT_EQ(fitted[t].info, 0);
      EXPECT_EQ(fitted[t][2](0).real(), ranks[t]);
      EXPECT_LT(SolveRatio(a[t], exact[t][0], consistent[t]) / longer, kThreshold);
      EXPECT_LT(Ratio(residual.Adjoint() * a[t], a[t].Norm() * noisy[t].Norm() * longer * eps()),
                kThreshold);
      EXPECT_LT(Ratio(x - projectors[t] * x, x.Norm() * longer * eps()), kThreshold);
      if (t % 3 != 0) continue;  // The squares of the others are out of range.
      const Matrix squares = residual.Adjoint() * residual;
      const Wide scale = (noisy[t].Adjoint() * noisy[t]).Norm() * longer * eps();
      for (int64_t j = 0; j < columns; ++j) {
        EXPECT_LT(std::abs(fitted[t][1](j) - squares(j, j)) / scale, kThreshold);
      }
    }
  }
}

// Kahan's triangle is nearly singular with no small diagonal entry, which fools a test of R's
// diagonal.
TEST_P(Lstsq, NoticesRankDeficiencyThatTheDiagonalHides) {
  constexpr int64_t kOrder = 100;
  const Matrix kahan = make.Round(Matrix::Of(kOrder, kOrder, [](int64_t i, int64_t j) {
                                    return std::pow(0.95L, i) * (i == j ? 1 : -0.5L);
                                  }).Triangle(true));
  const auto results = Run(Op::kLstsq, {Matrices{kahan}, Matrices{make.Random(kOrder, 1)}});
  EXPECT_EQ(results[0][2](0).real(), kOrder - 1);
  EXPECT_LT(results[0][0].Norm(), 1e5);
}

// From a cut that the first bound on the condition number clears, through those that only the
// second or only the SVD does, to one that takes the last singular value.
TEST_P(Lstsq, FindsTheRankOnEitherSideOfEachBound) {
  constexpr int64_t kOrder = 70;
  const Matrices a = {make.Conditioned(kOrder + 9, kOrder, 10)};
  const Matrices b = RightHandSides(a, 1);
  for (const double rcond : {0.001, 0.005, 0.099, 0.101}) {
    const Result fitted = Run(Op::kLstsq, {a, b}, {.rcond = rcond})[0];
    EXPECT_EQ(fitted[2](0).real(), rcond < 0.1 ? kOrder : kOrder - 1);
    if (rcond > 0.1) continue;
    EXPECT_LT(SolveRatio(a[0], fitted[0], b[0]) / kOrder, kThreshold);
  }
}

TEST_P(Lstsq, CutsAtRcond) {
  const Matrices a = {make.Conditioned(9, 4, 1000)};  // Its singular values are powers of ten.
  const Matrices b = {make.Random(9, 2)};
  for (const auto& [rcond, rank] :
       {std::pair{0.0, 4}, {0.0009, 4}, {0.0011, 3}, {0.5, 1}, {2.0, 0}}) {
    const Result fitted = Run(Op::kLstsq, {a, b}, {.rcond = rcond})[0];
    const Matrix pinv = Run(Op::kPinv, {a}, {.rcond = rcond})[0][0];
    EXPECT_EQ(fitted[2](0).real(), rank);
    EXPECT_LT(Ratio(fitted[0] - pinv * b[0], 1000 * pinv.Norm() * b[0].Norm() * eps()), kThreshold);
  }
}

// Two matrices, of which one has a repeated column, each serve two right-hand sides.
TEST_P(Lstsq, FoldsALongMatrixThatIsBroadcast) {
  constexpr int64_t kRows = 4101;
  Matrices tall = {make.Random(kRows, 3), make.Random(kRows, 3)};
  for (int64_t i = 0; i < kRows; ++i) tall[1](i, 2) = tall[1](i, 0);
  for (const bool wide : {false, true}) {
    Operand a(Map(tall, [&](const Matrix& one) { return wide ? one.Adjoint() : one; }));
    Operand b(make.RandomLike(Matrices(4), wide ? 3 : kRows, 2));
    const auto inverses = Run(Op::kPinv, {a});
    a.batch = Shape{2, 1};
    b.batch = Shape{2, 2};
    const auto results = Run(Op::kLstsq, {a, b});
    for (size_t k = 0; k < 4; ++k) {
      const Matrix& x = results[k][0];
      const Matrix& inverse = inverses[k / 2][0];
      EXPECT_EQ(results[k][2](0), Number(k < 2 ? 3 : 2));
      EXPECT_LT(Ratio(x - inverse * b.matrices[k], inverse.Norm() * b.matrices[k].Norm() * eps()),
                kThreshold);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
