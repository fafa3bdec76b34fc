// Orders on both sides of what fits a block's shared memory or its warps' registers, in each type.
#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Large);

std::vector<int64_t> Orders(DType dtype) {
  if (SizeOf(dtype) == 4) return {128, 243};
  return SizeOf(dtype) == 8 ? std::vector<int64_t>{128, 173} : std::vector<int64_t>{100, 123};
}

// The last of each batch is checked, since that is where a wrong offset shows.
Matrices Pair(Generator& make, int64_t rows, int64_t cols) {
  return {make.Random(rows, cols), make.Random(rows, cols)};
}

// With the other sides of 65 and 128, where a lane takes one more row.
std::vector<int64_t> DirectOrders(DType dtype) {
  std::vector<int64_t> orders = Orders(dtype);
  orders.insert(orders.end(), {64, 129});
  return orders;
}

TEST_P(Large, SolvesAndInverts) {
  for (const int64_t n : DirectOrders(GetParam())) {
    const Matrices a = Pair(make, n, n);
    for (const int64_t columns : {1, 3, 20}) {
      const Matrices b = RightHandSides(a, columns);
      EXPECT_LT(SolveRatio(a[1], Run(Op::kSolve, {a, b})[1][0], b[1]), kThreshold) << n;
    }
    const Matrix x = Run(Op::kInv, {a})[1][0];
    EXPECT_LT(Ratio(Matrix::Identity(n) - x * a[1], n * a[1].Norm() * x.Norm() * eps()), kThreshold)
        << n;
  }
}

TEST_P(Large, FactorsByCholesky) {
  for (const int64_t n : DirectOrders(GetParam())) {
    const Matrix g = make.Random(n, n);
    Matrices a(2, make.Round(g + g.Adjoint()).WithDiagonal(n));
    a[0](n - 1, n / 2) = INFINITY;
    EXPECT_EQ(Run(Op::kCholesky, {a})[0].info, kInfoNotFinite);
    a[0] = a[1];
    a[0](n - 2, n - 2) = -1;
    const auto results = Run(Op::kCholesky, {ReadAsHermitian(a, false)});
    const Matrix& l = results[1][0];
    EXPECT_EQ(results[0].info, n - 1);
    EXPECT_LT(Ratio(l * l.Adjoint() - a[1], n * a[1].Norm() * eps()), kThreshold) << n;
    const Matrices b = RightHandSides(a, 1);
    EXPECT_LT(SolveRatio(a[1], Run(Op::kCholeskySolve, {Matrices(2, l), b})[1][0], b[1]),
              kThreshold);
  }
}

TEST_P(Large, FactorsByQr) {
  const int64_t order = Orders(GetParam()).back();
  for (const auto& [m, n] :
       {std::pair{order, order}, {order / 2, 3 * order}, {1100, 40}, {9000, 9}}) {
    SCOPED_TRACE(Cat(m, " x ", n));
    const Matrices a = Pair(make, m, n);
    const Result qr = Run(Op::kQr, {a})[1];
    EXPECT_LT(Ratio(qr[0] * qr[1] - a[1], m * a[1].Norm() * eps()), kThreshold);
    EXPECT_LT(OrthogonalityRatio(qr[0], eps()), kThreshold);
    const Matrices b = RightHandSides(a, 1);
    EXPECT_LT(SolveRatio(a[1], Run(Op::kLstsq, {a, b})[1][0], b[1]) / std::max(m, n), kThreshold);
  }
}

// The furthest that one of the first numbers is from the nearest of the second.
Wide Distance(const Matrix& from, const Matrix& to) {
  Wide furthest = 0;
  for (const Number& x : from.entries) {
    Wide nearest = INFINITY;
    for (const Number& y : to.entries) nearest = std::min(nearest, std::abs(x - y));
    furthest = std::max(furthest, nearest);
  }
  return furthest;
}

TEST_P(Large, FindsEigenvalues) {
  for (const int64_t n : Orders(GetParam())) {
    const Matrices a = make.RandomLike(Matrices(3), n, n);  // Enough for a GPU's own kernel.
    const Matrices h = Map(a, [&](const Matrix& g) { return make.Round(g + g.Adjoint()); });
    const Result eigh = Run(Op::kEigh, {h})[1];
    EXPECT_LT(Ratio(h[1] * eigh[1] - eigh[1].ScaledBy(eigh[0]), n * h[1].Norm() * ulp()),
              kEighThreshold)
        << n;
    EXPECT_LT(OrthogonalityRatio(eigh[1], ulp()), kEighThreshold) << n;
    const Result eig = Run(Op::kEig, {a})[1];
    EXPECT_LT(Ratio(a[1] * eig[1] - eig[1].ScaledBy(eig[0]), a[1].Norm() * eig[1].Norm() * ulp()),
              kEigThreshold)
        << n;
    // At these orders LAPACK deflates otherwise without vectors, and so rounds and orders
    // otherwise.
    const Matrix values = Run(Op::kEigvals, {a})[1][0];
    EXPECT_LT(
        std::max(Distance(values, eig[0]), Distance(eig[0], values)) / (n * a[1].Norm() * ulp()), 1)
        << n;
  }
}

TEST_P(Large, FindsSingularValues) {
  for (const int64_t n : Orders(GetParam())) {
    const Matrices a = {make.Random(n, n / 2) * make.Random(n / 2, n), make.Random(n, n)};
    const auto results = Run(Op::kSvd, {a});
    for (size_t t = 0; t < a.size(); ++t) {
      const Result& svd = results[t];
      SCOPED_TRACE(Cat("order ", n, ", matrix ", t));
      EXPECT_LT(Ratio(a[t] - svd[0].ScaledBy(svd[1]) * svd[2], n * a[t].Norm() * ulp()),
                kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(svd[0], ulp()), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(svd[2].Adjoint(), ulp()), kSvdThreshold);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
