// Values that are equal, close, graded or tiny, at an order where a GPU divides and conquers. There
// they are deflated, or else leave roots very near their poles.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Clusters);

// Above what any fused kernel is given, and padded at every stage.
constexpr int64_t kClusterOrder = 83;

template <class Entry>
Matrix Tabulated(Entry entry) {
  const int64_t n = kClusterOrder;
  Matrix a = Matrix::Zeros(n, n);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) a(i, j) = entry(i, j);
  }
  return a;
}

// A symmetric tridiagonal matrix, or its lower half, which the reductions leave as they are.
template <class Diagonal, class Beside>
Matrix Banded(bool symmetric, Diagonal diagonal, Beside beside) {
  return Tabulated([&](int64_t i, int64_t j) -> Wide {
    if (i == j) return diagonal(i);
    return i == j + 1 || (symmetric && j == i + 1) ? beside(std::min(i, j)) : 0;
  });
}

Matrices Clustered(Generator& make, bool hermitian) {
  const int64_t n = kClusterOrder;
  const Wide ulp = make.ulp();
  const Matrix g = make.Random(n, n);
  const Matrix noise = hermitian ? g + g.Adjoint() : g;
  const auto one = [](int64_t) { return Wide{1}; };
  const auto graded = [&](int64_t k) { return std::pow(ulp, Wide{2} * k / n); };
  const Matrices all = {
      Matrix::Zeros(n, n), Tabulated([](int64_t, int64_t) { return 1; }),
      Tabulated([&](int64_t i, int64_t j) { return noise(i, j) * (graded(i) * graded(j)); }),
      Tabulated([&](int64_t i, int64_t j) { return i / 3 == j / 3 ? noise(i % 3, j % 3) : 0; }),
      Matrix::Identity(n) + (Number(3 * ulp) * noise),
      Matrix::Identity(n) + (Number(std::sqrt(make.smallest()) / 1000) * noise),
      // Wilkinson's matrices of order 21, glued together.
      Banded(
          hermitian, [](int64_t k) { return std::abs((k % 21) - 10); },
          [&](int64_t k) { return k % 21 == 20 ? std::sqrt(ulp) : 1; }),
      Banded(hermitian, one, [&](int64_t k) { return ulp * (1 + (k % 7 * 5)); }),
      Banded(hermitian, graded, graded),
      Banded(hermitian, [](int64_t) { return 0; }, one), Banded(hermitian, one, one)};
  return Map(all, [&](const Matrix& a) { return make.Round(a); });
}

TEST_P(Clusters, LeaveEigenvectorsOrthonormal) {
  const Matrices a = Clustered(make, true);
  const auto results = Run(Op::kEigh, {a});
  const auto values = Run(Op::kEigvalsh, {a});
  for (size_t t = 0; t < a.size(); ++t) {
    SCOPED_TRACE(Cat("type ", t));
    const Matrix& w = results[t][0];
    const Matrix& v = results[t][1];
    const Wide scale = v.rows * a[t].Norm() * ulp();
    EXPECT_TRUE(std::ranges::is_sorted(w.entries, {}, [](Number x) { return x.real(); }));
    EXPECT_LT(Ratio(a[t] * v - v.ScaledBy(w), scale), kEighThreshold);
    EXPECT_LT(OrthogonalityRatio(v, ulp()), kEighThreshold);
    EXPECT_LT(Ratio((values[t][0] - w).Adjoint(), scale), kEighThreshold);
  }
}

TEST_P(Clusters, LeaveSingularVectorsOrthonormal) {
  const Matrices a = Clustered(make, false);
  const auto results = Run(Op::kSvd, {a});
  const auto values = Run(Op::kSvdvals, {a});
  for (size_t t = 0; t < a.size(); ++t) {
    SCOPED_TRACE(Cat("type ", t));
    const Matrix& u = results[t][0];
    const Matrix& s = results[t][1];
    const Matrix& vh = results[t][2];
    const Wide scale = u.rows * a[t].Norm() * ulp();
    EXPECT_TRUE(std::ranges::is_sorted(s.entries, {}, [](Number x) { return -x.real(); }));
    EXPECT_LT(Ratio(a[t] - u.ScaledBy(s) * vh, scale), kSvdThreshold);
    EXPECT_LT(OrthogonalityRatio(u, ulp()), kSvdThreshold);
    EXPECT_LT(OrthogonalityRatio(vh.Adjoint(), ulp()), kSvdThreshold);
    EXPECT_LT(Ratio((values[t][0] - s).Adjoint(), scale), kSvdThreshold);
  }
}

}  // namespace
}  // namespace linalgd::test
