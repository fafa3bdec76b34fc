// Shapes that a GPU takes in panels and blocks, and lone matrices that it leaves to a library.
#include "base/text.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Panels);

// P A.
Matrix Exchanged(Matrix a, const Matrix& pivots) {
  for (int64_t i = 0; i < pivots.rows; ++i) {
    const auto other = static_cast<int64_t>(pivots(i).real()) - 1;
    if (other < i || other >= a.rows) throw std::out_of_range(Cat("pivot ", i, " is ", other + 1));
    for (int64_t j = 0; j < a.cols; ++j) std::swap(a(i, j), a(other, j));
  }
  return a;
}

// Two blocks with more columns beyond, and each width of a panel.
TEST_P(Panels, FactorsByLu) {
  for (const auto& [m, n] : {std::pair<int64_t, int64_t>{150, 420}, {530, 140}, {1040, 60}}) {
    SCOPED_TRACE(Cat(m, " x ", n));
    const int64_t k = std::min(m, n);
    // Entries of few values tie for the pivot.
    Matrix a = make.Random(m, n);
    for (int64_t i = 0; i < m; ++i) {
      a(i, 0) = i % 7 == 5 ? -2 : 1;
      a(i, k - 3) = a(i, k - 2) = 0;
    }
    Matrices batch(2, a);
    batch[0](m - 1, n - 1) = kNan;
    const auto results = Run(Op::kLuFactor, {batch});
    EXPECT_EQ(results[0].info, kInfoNotFinite);
    EXPECT_TRUE(results[0][0].AllNan());
    const Result& last = results.back();
    const Matrix l = last[0].Resized(m, k).Triangle(false).WithDiagonal(1);
    EXPECT_EQ(last.info, k - 2);
    EXPECT_EQ(last[1](0), Number(6));
    EXPECT_LT(Ratio(l * last[0].Resized(k, n).Triangle(true) - Exchanged(a, last[1]),
                    n * a.Norm() * eps()),
              kThreshold);
    // A complex pivot is the largest by the sum of its parts.
    for (const Number& entry : l.entries) ASSERT_LT(std::abs(entry), 1.42);
  }
}

TEST_P(Panels, FactorsEitherTriangleByCholesky) {
  constexpr int64_t kOrder = 262;
  const Matrix g = make.Random(kOrder, kOrder);
  Matrices a(2, make.Round(g + g.Adjoint()).WithDiagonal(kOrder));
  a[0](200, 200) = -1;
  for (const bool upper : {false, true}) {
    const auto results = Run(Op::kCholesky, {ReadAsHermitian(a, upper)}, {.upper = upper});
    const Matrix l = upper ? results[1][0].Adjoint() : results[1][0];
    EXPECT_EQ(results[0].info, 201);
    EXPECT_TRUE(results[0][0].AllNan());
    EXPECT_EQ(l, l.Triangle(false));
    EXPECT_LT(Ratio(l * l.Adjoint() - a[1], kOrder * a[1].Norm() * eps()), kThreshold) << upper;
  }
}

TEST_P(Panels, SubstitutesForManyColumns) {
  constexpr int64_t kOrder = 140;
  const Matrix g = make.Random(kOrder, kOrder).WithDiagonal(kOrder);
  for (const bool upper : {false, true}) {
    for (const Transpose trans : {Transpose::kNo, Transpose::kYes, Transpose::kConjugate}) {
      const Matrix used = g.Triangle(upper).Apply(trans);
      const Matrix b = make.Random(kOrder, upper ? 37 : 130);
      const auto results =
          Run(Op::kSolveTriangular, {Matrices(2, g.Triangle(upper, kNan)), Matrices(2, b)},
              {.upper = upper, .trans = trans});
      EXPECT_LT(SolveRatio(used, results.back()[0], b), kThreshold)
          << "upper " << upper << ", trans " << static_cast<int>(trans);
    }
  }
}

// Each column is accurate beside itself, and reflectors that do nothing lie among the others.
TEST_P(Panels, FactorsColumnsOfAnySizeByQr) {
  constexpr int64_t kRows = 280;
  constexpr int64_t kCols = 134;
  const Wide tiny = make.smallest() / (eps() * eps());
  const Matrix g = make.Random(kRows, kCols);
  const Matrix sizes = Matrix::Of(kCols, 1, [&](int64_t j, int64_t) {
    return j % 3 == 0 ? 1 : (j % 3 == 1 ? tiny : 1 / tiny);
  });
  const Matrix unit = Matrix::Of(kRows, kCols, [&](int64_t i, int64_t j) {
    return j < 2 || j == 70 ? Number(i == j) : g(i, j);
  });
  const Matrix a = make.Round(unit.ScaledBy(sizes));
  Matrices batch(2, a);
  batch[0](kRows - 1, 5) = INFINITY;
  const auto results = Run(Op::kQr, {batch});
  EXPECT_EQ(results[0].info, kInfoNotFinite);
  const Result& qr = results[1];
  const Matrix shrink = Matrix::Of(kCols, 1, [&](int64_t j, int64_t) { return 1.0L / sizes(j); });
  EXPECT_LT(Ratio((qr[0] * qr[1] - a).ScaledBy(shrink), kRows * unit.Norm() * eps()), kThreshold);
  EXPECT_LT(OrthogonalityRatio(qr[0], eps()), kThreshold);
  EXPECT_EQ(Run(Op::kGeqrf, {batch})[1][0].Resized(kCols, kCols).Triangle(true), qr[1]);
}

// R can hold the entry, though twice that overflows.
TEST_P(Panels, ReflectsAnEntryNearOverflowInQr) {
  constexpr int64_t kOrder = 140;
  const Wide huge = 3 / make.smallest();
  Matrix a = Matrix::Identity(kOrder);
  a(1, 0) = 0x1p-10;
  a(0, kOrder - 1) = huge;
  const Matrix r = Run(Op::kQr, {Matrices(2, a)}, {.mode = QrMode::kR})[1][0];
  const Wide column = std::hypot(std::abs(r(0, kOrder - 1)), std::abs(r(1, kOrder - 1)));
  EXPECT_LT(std::abs((column / huge) - 1) / eps(), kThreshold);
  EXPECT_LT(std::abs(std::abs(r(2, 2)) - 1) / eps(), kThreshold);
}

// Its products with the matrix would underflow, unless it is scaled by itself.
TEST_P(Panels, FitsATinyRightHandSideBesideAnOrdinaryOne) {
  const Wide tiny = 16 * make.smallest();
  for (const auto& [m, n] : {std::pair<int64_t, int64_t>{12, 5}, {100, 40}}) {
    const Matrices a = {make.Round(Number(0x1p-19) * make.Random(m, n))};
    const Matrix b = Matrix::Of(m, 2, [&](int64_t i, int64_t j) {
      return static_cast<Wide>(1 + (i % 7)) * (j == 0 ? 1 : tiny);
    });
    const Matrix x = Run(Op::kLstsq, {a, Matrices{b}})[0][0];
    const Matrix gap =
        Matrix::Of(n, 1, [&](int64_t i, int64_t) { return (x(i, 1) / tiny) - x(i, 0); });
    EXPECT_LT(Ratio(gap, x.Norm() * eps()), kThreshold) << m << " x " << n;
  }
}

// What is left of each column after the first is too small to be squared.
TEST_P(Panels, KeepsTinyRowsInQr) {
  constexpr int64_t kOrder = 56;
  const Wide tiny = make.smallest() / (eps() * eps());
  const Matrix g = make.Random(kOrder - 1, kOrder - 1);
  const Matrix a = make.Round(Matrix::Of(kOrder, kOrder, [&](int64_t i, int64_t j) {
    return i == 0 ? 1 : (j == 0 ? 0 : g(i - 1, j - 1) * tiny);
  }));
  const Result qr = Run(Op::kQr, {Matrices{a}})[0];
  EXPECT_LT(Ratio(qr[0] * qr[1] - a, kOrder * g.Norm() * tiny * eps()), kThreshold);
}

// Strips of every height, and last ones that are not whole.
TEST_P(Panels, FactorsByQrInStrips) {
  for (const auto& [m, n] :
       {std::pair<int64_t, int64_t>{128, 128}, {121, 35}, {37, 150}, {64, 59}}) {
    SCOPED_TRACE(Cat(m, " x ", n));
    const Wide huge = eps() * eps() / make.smallest();
    const Matrix sizes =
        Matrix::Of(n, 1, [&](int64_t j, int64_t) { return j % 5 == 3 ? huge : 1; });
    const Matrix shrink = Matrix::Of(n, 1, [&](int64_t j, int64_t) { return 1.0L / sizes(j); });
    const Matrix g = make.Random(m, n);
    Matrices batch(2, make.Round(g.ScaledBy(sizes)));
    batch[0](m - 1, n - 1) = kNan;
    const auto results = Run(Op::kQr, {batch}, {.mode = QrMode::kComplete});
    EXPECT_EQ(results[0].info, kInfoNotFinite);
    EXPECT_TRUE(results[0][0].AllNan() && results[0][1].AllNan());
    const Result& qr = results[1];
    EXPECT_LT(Ratio((qr[0] * qr[1] - batch[1]).ScaledBy(shrink), m * g.Norm() * eps()), kThreshold);
    EXPECT_LT(OrthogonalityRatio(qr[0], eps()), kThreshold);
  }
}

// The head of each column is a negative zero.
TEST_P(Panels, FactorsANegatedShiftByQr) {
  constexpr int64_t kOrder = 40;
  const Matrix a = Matrix::Of(
      kOrder, kOrder, [](int64_t i, int64_t j) { return i == (j + 1) % kOrder ? -1.0L : -0.0L; });
  const Result qr = Run(Op::kQr, {Matrices{a}})[0];
  EXPECT_LT(Ratio(qr[0] * qr[1] - a, kOrder * eps()), kThreshold);
}

// One slab of rows and several, with more right-hand sides than a strip has columns.
TEST_P(Panels, FitsLeastSquaresInSlabs) {
  constexpr int64_t kColumns = 11;
  for (const auto& [m, n] :
       {std::pair<int64_t, int64_t>{61, 43}, {128, 64}, {390, 37}, {250, 121}}) {
    SCOPED_TRACE(Cat(m, " x ", n));
    const Matrices a(2, make.Random(m, n));
    Matrices b(2, make.Random(m, kColumns));
    b[0](m - 1, kColumns - 1) = INFINITY;
    const auto results = Run(Op::kLstsq, {a, b});
    EXPECT_EQ(results[0].info, kInfoNotFinite);
    EXPECT_TRUE(results[0][0].AllNan() && results[0][1].AllNan());
    const Result& fitted = results[1];
    const Matrix residual = b[1] - a[1] * fitted[0];
    const Matrix squares = residual.Adjoint() * residual;
    EXPECT_EQ(fitted[2](0), Number(n));
    EXPECT_LT(Ratio(residual.Adjoint() * a[1], a[1].Norm() * b[1].Norm() * eps()), kThreshold);
    for (int64_t j = 0; j < kColumns; ++j)
      EXPECT_LT(std::abs(fitted[1](j) / squares(j, j) - 1.0L), m * eps());
  }
}

// Each side of the triangle, of which the other is never read, and each kind of failure.
TEST_P(Panels, SubstitutesInALargeTriangleForFewColumns) {
  constexpr int64_t kOrder = 270;
  const Matrix g = make.Random(kOrder, kOrder).WithDiagonal(kOrder);
  const Matrix b = make.Random(kOrder, 2);
  for (const bool upper : {false, true}) {
    Matrices a(3, g.Triangle(upper, kNan));
    a[0](upper ? 40 : 260, upper ? 260 : 40) = INFINITY;
    a[0](7, 7) = a[1](200, 200) = a[1](100, 100) = 0;
    const Matrix l = upper ? g.Triangle(true).Adjoint() : g.Triangle(false);
    const auto solved = Run(Op::kCholeskySolve, {a, Matrices(3, b)}, {.upper = upper});
    const Matrix& x = solved[2][0];
    EXPECT_EQ(solved[0].info, kInfoNotFinite);
    EXPECT_EQ(solved[1].info, 101);
    EXPECT_TRUE(solved[0][0].AllNan() && solved[1][0].AllNan());
    EXPECT_LT(Ratio(l * (l.Adjoint() * x) - b, l.Norm() * l.Norm() * x.Norm() * eps()), kThreshold);

    const Matrix small = make.Round(Number(1.0L / kOrder) * g.Triangle(upper));
    const Options options{.unit_diagonal = true, .upper = upper, .trans = Transpose::kYes};
    const Matrix y =
        Run(Op::kSolveTriangular, {Matrices{small.WithDiagonal(kNan)}, Matrices{b}}, options)[0][0];
    EXPECT_LT(SolveRatio(small.WithDiagonal(1).Apply(Transpose::kYes), y, b), kThreshold);
  }
}

// Four matrices of this height are just enough for panels, which with entries of 8 bytes are too
// tall for registers. In complex128 they go to the library.
TEST_P(Panels, FactorsAFewVeryTallMatrices) {
  constexpr int64_t kCols = 34;
  const Matrices a(4, make.Random(GetParam() == DType::kFloat32 ? 4000 : 2100, kCols));
  const Result lu = Run(Op::kLuFactor, {a}).back();
  const Matrix u = lu[0].Resized(kCols, kCols).Triangle(true);
  EXPECT_LT(Ratio(lu[0].Triangle(false).WithDiagonal(1) * u - Exchanged(a[0], lu[1]),
                  kCols * a[0].Norm() * eps()),
            kThreshold);
  const Matrix r = Run(Op::kQr, {a}, {.mode = QrMode::kR}).back()[0];
  const Matrix gram = a[0].Adjoint() * a[0];
  EXPECT_LT(Ratio(r.Adjoint() * r - gram, kCols * gram.Norm() * eps()), kThreshold);
}

TEST_P(Panels, LeavesALoneLargeMatrixToALibrary) {
  constexpr int64_t kOrder = 513;
  const Matrix g = make.Random(kOrder, kOrder);
  const Matrices a = {make.Round(g + g.Adjoint()).WithDiagonal(kOrder)};
  const Matrices b = RightHandSides(a, 1);
  EXPECT_LT(SolveRatio(a[0], Run(Op::kSolve, {a, b})[0][0], b[0]), kThreshold);
  const Matrix l = Run(Op::kCholesky, {a})[0][0];
  EXPECT_LT(
      Ratio(l * (l.Adjoint() * b[0]) - a[0] * b[0], kOrder * a[0].Norm() * b[0].Norm() * eps()),
      kThreshold);
  const Matrix tall = g.Resized(kOrder, 120);
  const Result qr = Run(Op::kQr, {Matrices{tall}})[0];
  EXPECT_LT(Ratio(qr[0] * qr[1] - tall, kOrder * tall.Norm() * eps()), kThreshold);
}

}  // namespace
}  // namespace linalgd::test
