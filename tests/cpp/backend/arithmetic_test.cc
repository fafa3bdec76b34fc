#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Arithmetic);

// LAPACK's threshold for the BLAS. TF32 would miss it by a factor of hundreds.
constexpr Wide kBlasThreshold = 16;

Matrix Magnitudes(Matrix a) {
  for (Number& entry : a.entries) entry = std::abs(entry);
  return a;
}

Wide WorstEntry(const Matrix& error, const Matrix& gauge) {
  const auto ratio = [&](int64_t i, int64_t j) {
    return error(i, j) == 0.0L ? 0 : error(i, j) / gauge(i, j);
  };
  Wide worst = 0;
  for (const Number entry : Matrix::Of(error.rows, error.cols, ratio).entries) {
    if (!(std::abs(entry) <= worst))
      worst = std::isnan(std::abs(entry)) ? INFINITY : std::abs(entry);
  }
  return worst;
}

TEST_P(Arithmetic, Multiplies) {
  const bool complex = IsComplex(GetParam());
  const Number alpha(0.75, complex ? -0.5 : 0);
  const Number beta(-1.25, complex ? 2 : 0);
  for (const auto& [m, p, n, count] : {std::array<int64_t, 4>{1, 1, 1, 3},
                                       {2, 3, 5, 3},
                                       {4, 0, 3, 2},
                                       {33, 17, 1, 1},
                                       {8, 9, 20, 2},
                                       {20, 9, 8, 2},
                                       {19, 7, 23, 2},
                                       {32, 32, 32, 2},
                                       {64, 64, 64, 2}}) {
    for (int kind = 0; kind < 9; ++kind) {
      const bool with_c = kind % 2 == 0;
      const Options options{.trans_a = static_cast<Transpose>(1 + (kind / 3)),
                            .trans_b = static_cast<Transpose>(1 + (kind % 3)),
                            .alpha = 0.75,
                            .alpha_imag = static_cast<double>(alpha.imag()),
                            .beta = -1.25,
                            .beta_imag = static_cast<double>(beta.imag())};
      const Matrices a = make.RandomLike(Matrices(count), m, p);
      const Matrices b = make.RandomLike(a, p, n);
      const Matrices c = with_c ? make.RandomLike(a, m, n) : Matrices(count, Matrix::Zeros(m, n));
      std::vector<Operand> given = {Map(a, [&](auto& one) { return one.Apply(options.trans_a); }),
                                    Map(b, [&](auto& one) { return one.Apply(options.trans_b); })};
      if (with_c) given.emplace_back(c);
      const auto results = Run(Op::kMatmul, given, options);
      for (size_t t = 0; t < a.size(); ++t) {
        const Matrix gauge = Magnitudes(alpha * a[t]) * Magnitudes(b[t]) + Magnitudes(beta * c[t]);
        EXPECT_LT(WorstEntry(results[t][0] - (alpha * a[t] * b[t] + beta * c[t]), gauge) / eps(),
                  kBlasThreshold)
            << m << " x " << p << " x " << n << ", kind " << kind;
      }
    }
  }
}

TEST_P(Arithmetic, LetsNanThroughUnlessBetaIsZero) {
  const Matrices a = {Matrix::Identity(2)};
  const Matrices nan = {kNan * a[0]};
  EXPECT_EQ(Run(Op::kMatmul, {a, a, nan}, {.beta = 0})[0][0], a[0]);
  for (const auto& results :
       {Run(Op::kMatmul, {a, a, nan}), Run(Op::kMatmul, {nan, a}), Run(Op::kAdd, {a, nan})}) {
    EXPECT_EQ(results[0].info, 0);
    EXPECT_TRUE(results[0][0].AllNan());
  }
}

TEST_P(Arithmetic, Adds) {
  const Matrices a = make.RandomLike(Matrices(3), 5, 7);
  const Matrices b = make.RandomLike(a, 5, 7);
  const auto results = Run(Op::kAdd, {a, b}, {.alpha = -2});
  for (size_t t = 0; t < a.size(); ++t)
    EXPECT_EQ(results[t][0], make.Round(a[t] - Number(2) * b[t]));
}

// Integers, whose sums are exact. The lengths are on both sides of each change of method.
TEST_P(Arithmetic, Sums) {
  for (const int64_t length : {0, 1, 31, 32, 1025, 8191, 8192, 100000}) {
    const Matrices a = Map(make.RandomLike(Matrices(2), length, 3), [&](Matrix one) {
      for (Number& x : one.entries) x = {std::round(9 * x.real()), std::round(9 * x.imag())};
      return one;
    });
    const auto down = Run(Op::kSum, {a}, {.axis = -2});
    const auto across =
        Run(Op::kSum, {Map(a, [](auto& one) { return one.Apply(Transpose::kYes); })}, {.axis = 2});
    for (size_t t = 0; t < a.size(); ++t) {
      const Matrix sums =
          a[t].Apply(Transpose::kYes) * Matrix::Of(length, 1, [](int64_t, int64_t) { return 1; });
      EXPECT_EQ(down[t][0], sums) << length;
      for (int64_t j = 0; j < 3; ++j) EXPECT_EQ(across[(3 * t) + j][0](0), sums(j)) << length;
    }
  }
}

}  // namespace
}  // namespace linalgd::test
