// The functions of a matrix, against closed forms and a wider precision.
#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Functions);

Matrix Exponential(const Matrix& a) {
  const int squarings = std::max(std::ilogb(a.Norm() + 0.25L) + 2, 0);
  const Matrix small = Number(std::ldexp(1.0L, -squarings)) * a;
  const Matrix identity = Matrix::Identity(a.rows);
  Matrix sum = identity;
  for (int degree = 18; degree > 0; --degree)
    sum = identity + Number(1.0L / degree) * (small * sum);
  for (int k = 0; k < squarings; ++k) sum = sum * sum;
  return sum;
}

Matrix Column(int64_t n, const std::function<Wide(int64_t)>& entry) {
  return Matrix::Of(n, 1, [&](int64_t i, int64_t) { return entry(i); });
}

TEST_P(Functions, ExpmIsAsAccurateAsItsNormAllows) {
  for (const int64_t n : {1, 2, 3, 8, 17, 33, 49}) {
    const Matrix g = make.Random(n, n);
    Matrices a = {Matrix::Zeros(n, n), g.Triangle(true).WithDiagonal(0)};
    for (const Wide norm : {1e-6L, 0.3L, 1.4L, 1.5L, 7.0L, 60.0L})
      a.push_back(make.Round(Number(norm / g.Norm()) * g));
    a.push_back(make.Round(Number(300 / g.Norm()) * (g - g.Adjoint())));
    a.push_back(make.Round(Number(-60 / (g * g.Adjoint()).Norm()) * (g * g.Adjoint())));
    const auto results = Run(Op::kExpm, {a});
    for (size_t t = 0; t < a.size(); ++t) {
      const Matrix expected = Exponential(a[t]);
      const Wide scale = (1 + a[t].Norm()) * expected.Norm() * ulp();
      EXPECT_EQ(results[t].info, 0);
      EXPECT_LT(Ratio(results[t][0] - expected, scale), kThreshold) << Cat(n, ", type ", t);
    }
    EXPECT_EQ(results[0][0], Matrix::Identity(n));
  }
}

// Scaled by its norm, such a matrix would lose its diagonal.
TEST_P(Functions, ExpmDoesNotOverscaleWhatIsFarFromNormal) {
  for (const Wide corner : {0x1p10L, 0x1p30L, 0x1p100L, 0.25L / make.smallest()}) {
    const Matrix a{2, 2, {1, corner, 0, -1}};
    const Matrix x = Run(Op::kExpm, {Matrices{a}})[0][0];
    const Matrix expected{2, 2, {std::exp(1.0L), corner * std::sinh(1.0L), 0, std::exp(-1.0L)}};
    for (int k = 0; k < 4; ++k) {
      EXPECT_LE(std::abs(x.entries[k] - expected.entries[k]),
                kThreshold * ulp() * std::abs(expected.entries[k]));
    }
    const Matrix nilpotent{3, 3, {0, corner, 0, 0, 0, 2, 0, 0, 0}};
    EXPECT_EQ(Run(Op::kExpm, {Matrices{nilpotent}})[0][0],
              (Matrix{3, 3, {1, corner, corner, 0, 1, 2, 0, 0, 1}}));
  }
}

// The square of each overflows.
TEST_P(Functions, ExpmOfAHugeDecayKeepsTheRest) {
  const Wide fast = eps() / make.smallest();
  const Matrix a = make.Round({2, 2, {-fast, fast, 0, -1}});
  const Matrix expected{2, 2, {0, std::exp(-1.0L), 0, std::exp(-1.0L)}};
  const auto results = Run(Op::kExpm, {Matrices{a, a.Adjoint()}});
  EXPECT_LT(Ratio(results[0][0] - expected, ulp()), kThreshold);
  EXPECT_LT(Ratio(results[1][0] - expected.Adjoint(), ulp()), kThreshold);
}

TEST_P(Functions, ExpmKeepsTheSlowPartOfAStiffTriangle) {
  const Wide fast = 16 / eps();
  const Matrix chain = make.Round({3, 3, {-fast, 0, 0, fast, -0.5L, 0, 0, 0.5L, 0}});
  const Wide left = std::exp(-0.5L);
  const Matrix expected{3, 3, {0, 0, 0, left, left, 0, 1 - left, 1 - left, 1}};
  const auto results = Run(Op::kExpm, {Matrices{chain, chain.Adjoint()}});
  EXPECT_LT(Ratio(results[0][0] - expected, ulp()), kThreshold);
  EXPECT_LT(Ratio(results[1][0] - expected.Adjoint(), ulp()), kThreshold);
  const Matrix turn = Run(Op::kExpm, {Matrices{{1, 1, {Number(0, fast)}}}})[0][0];
  EXPECT_NEAR(std::abs(turn(0)), 1, 2 * ulp());
}

TEST_P(Functions, AnExponentialThatOverflowsFailsAloneAndCostsItsNeighboursNothing) {
  const Matrix g = make.Random(5, 5);
  const Matrices a = {g.WithDiagonal(800), g, g.WithDiagonal(-1 / make.smallest())};
  const auto results = Run(Op::kExpm, {a});
  EXPECT_EQ(results[0].info, kInfoOverflow);
  EXPECT_TRUE(results[0][0].AllNan());
  EXPECT_EQ(results[1].bytes, Run(Op::kExpm, {Matrices{g}})[0].bytes);
  EXPECT_EQ(results[2].info, 0);
  EXPECT_EQ(results[2][0].Norm(), 0);
}

TEST_P(Functions, PowersAndLogarithmsActOnTheEigenvalues) {
  constexpr Wide kCondition = 10;
  for (const int64_t n : {1, 2, 5, 16, 33}) {
    const Matrix v = make.Unitary(n, n);
    const auto of = [&](const std::function<Wide(Wide)>& f) {
      return v.ScaledBy(Column(n, [&](int64_t i) {
        return f(2 * std::pow(kCondition, Wide(i) / n));
      })) * v.Adjoint();
    };
    const bool upper = n % 2 == 0;
    for (const Wide size : {1.0L, make.smallest() / eps(), eps() / make.smallest() / 32}) {
      const Matrices a = ReadAsHermitian({make.Round(of([&](Wide w) { return size * w; }))}, upper);
      const auto expect = [&](const Matrix& x, const Matrix& expected) {
        EXPECT_EQ(x, x.Adjoint());
        EXPECT_LT(Ratio(x - expected, n * kCondition * expected.Norm() * ulp()), kThreshold) << n;
      };
      for (const double p : {0.5, -0.5, -0.25, 1.0, 0.0}) {
        expect(Run(Op::kPowh, {a}, {.upper = upper, .p = p})[0][0],
               of([&](Wide w) { return std::pow(size * w, p); }));
      }
      expect(Run(Op::kLogh, {a}, {.upper = upper})[0][0],
             of([&](Wide w) { return std::log(size * w); }));
    }
  }
}

TEST_P(Functions, EigenvaluesNearZeroStayZeroAndNegativeOnesFail) {
  const Matrix v = make.Unitary(4, 4);
  const auto with = [&](Wide least, Wide others) {
    return make.Round(v.ScaledBy({4, 1, {least, others, others, others}}) * v.Adjoint());
  };
  const Matrices a = {with(0, 4), with(-0.02L, 4), with(0.02L, 4), Matrix::Zeros(4, 4)};
  const auto plain = Run(Op::kPowh, {a}, {.p = -0.5});
  const auto cut = Run(Op::kPowh, {a}, {.rcond = 0.01, .p = -0.5});
  for (const Result& result : {plain[0], cut[0], cut[1], cut[2]})
    EXPECT_LT(Ratio(result[0] - with(0, 0.5L), 4 * ulp()), kThreshold);
  EXPECT_EQ(plain[1].info, 5);
  EXPECT_EQ(plain[2].info, 0);
  EXPECT_EQ(plain[3][0], a[3]);

  const auto logarithms = Run(Op::kLogh, {a});
  for (const size_t t : {0, 1, 3}) EXPECT_EQ(logarithms[t].info, 5) << t;
  EXPECT_EQ(logarithms[2].info, 0);
  EXPECT_EQ(Run(Op::kPowh, {a}, {.p = 600})[0].info, kInfoOverflow);
}

TEST_P(Functions, PolarFactorsAnyShapeAndRank) {
  for (const Case& c :
       std::vector<Case>{{1, 1}, {4, 4}, {17, 17}, {34, 34}, {9, 4}, {4, 9}, {70, 3}}) {
    const int64_t k = std::min(c.rows, c.cols);
    Matrices a = make.ForSvd(c.rows, c.cols);
    a.push_back(make.Conditioned(c.rows, c.cols, 2, k / 2));
    const auto results = Run(Op::kPolar, {a});
    const auto values = Run(Op::kEigvalsh, {Outputs(results, 1)});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(Cat(c, ", type ", t));
      const Matrix& u = results[t][0];
      const Matrix& p = results[t][1];
      const Wide scale = std::max(c.rows, c.cols) * a[t].Norm() * ulp();
      EXPECT_LT(Ratio(a[t] - u * p, scale), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(c.rows < c.cols ? u.Adjoint() : u, ulp()), kSvdThreshold);
      EXPECT_EQ(p, p.Adjoint());
      EXPECT_GE(values[t][0](0).real(), -kSvdThreshold * scale);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
