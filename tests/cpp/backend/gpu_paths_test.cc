// What only the GPU's paths promise. It also runs under the emulator.
#include "base/text.h"
#include "ops/operation.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(GpuPaths);

TEST_P(GpuPaths, MatricesThatDoNotConvergeGoToTheLibraryAndAreCounted) {
  for (const int64_t n : {6, 34, 56, 80}) {
    const Matrix g = make.Random(n, n);
    const Matrix dense = make.Round(g + g.Adjoint());
    Matrix bad = dense;
    bad(1, 0) = kNan;
    // Only the dense ones need a sweep.
    const Matrices a = {Matrix::Identity(n), dense, bad, make.Round(Number(3) * dense)};
    for (const Op op :
         {Op::kEigh, Op::kEigvalsh, Op::kEig, Op::kEigvals, Op::kSvd, Op::kSvdvals, Op::kPinv}) {
      SCOPED_TRACE(Cat(OperationOf(op).name, ", order ", n));
      const auto expected = Run(op, {a});
      Manner manner;
      manner.impatient = true;
      const auto results = Run(op, {a});
      EXPECT_EQ(manner.findings.fallbacks, 2);
      EXPECT_EQ(results[0].outputs, expected[0].outputs);
      EXPECT_EQ(results[2].info, kInfoNotFinite);
      // The values, whose order `eig` leaves open.
      const size_t output = op == Op::kSvd ? 1 : 0;
      for (const size_t t : {1, 3}) {
        const Wide norm = expected[t][output].Norm();
        EXPECT_EQ(results[t].info, 0);
        EXPECT_NEAR(results[t][output].Norm(), norm, std::sqrt(eps()) * norm);
      }
    }
  }
}

TEST_P(GpuPaths, ALeastSquaresProblemOfLowRankFallsBackTwice) {
  const Matrices a = {make.Conditioned(12, 8, 2), make.Conditioned(12, 8, 2, 5)};
  const Matrices b = make.RandomLike(a, 12, 1);
  const auto expected = Run(Op::kLstsq, {a, b});
  Manner manner;
  manner.impatient = true;
  const auto results = Run(Op::kLstsq, {a, b});
  EXPECT_EQ(manner.findings.fallbacks, 1);
  EXPECT_EQ(results[0].outputs, expected[0].outputs);
  EXPECT_EQ(results[1][2](0), Number(5));
  EXPECT_LT(Ratio(results[1][0] - expected[1][0], 12 * expected[1][0].Norm() * eps()), kThreshold);
}

// cuSOLVER's geev may die on it.
TEST_P(GpuPaths, ALonePermutationIsKeptFromTheLibrary) {
  constexpr int64_t kOrder = 195;
  Matrix a = Matrix::Zeros(kOrder, kOrder);
  for (int64_t k = 0; k < kOrder; ++k) a(k, k % 3 == 2 ? k - 2 : k + 1) = 1;
  Manner manner;
  const Result eig = Run(Op::kEig, {Matrices{a}})[0];
  EXPECT_EQ(eig.info, 0);
  EXPECT_TRUE(manner.findings.fallbacks == 0 && manner.findings.missed.empty());
  EXPECT_LT(Ratio(a * eig[1] - eig[1].ScaledBy(eig[0]), eig[1].Norm() * ulp()), kEigThreshold);
}

TEST_P(GpuPaths, APermutationThatFallsBackIsLeftToTheHost) {
  constexpr int64_t kOrder = 12;
  const Matrix cycle = Matrix::Of(
      kOrder, kOrder, [](int64_t i, int64_t j) { return i == (j + 1) % kOrder ? 1 : 0; });
  Manner manner;
  manner.impatient = true;
  Run(Op::kEigvals, {Matrices{make.Random(kOrder, kOrder), cycle}});
  EXPECT_EQ(manner.findings.fallbacks, 2);
  EXPECT_EQ(manner.findings.unsolved, Indices{1});
}

// A GPU takes a matrix of this order in stages, with several shifts at a time.
constexpr int64_t kStagedOrder = 83;

Wide EigRatio(const Matrix& a, const Result& eig, Wide ulp) {
  return (a * eig[1] - eig[1].ScaledBy(eig[0])).Norm() /
         std::max(a.Norm() * eig[1].Norm() * ulp, std::numeric_limits<Wide>::min());
}

TEST_P(GpuPaths, TheStagesOfEigSolveLapacksMatrices) {
  Matrices a = make.Nonsymmetric(kStagedOrder);
  a.push_back(Matrix::Of(kStagedOrder, kStagedOrder, [](int64_t, int64_t) { return 1; }));
  Manner manner;
  const auto results = Run(Op::kEig, {a});
  EXPECT_TRUE(manner.findings.fallbacks == 0 && manner.findings.missed.empty());
  for (size_t t = 0; t < a.size(); ++t) {
    EXPECT_EQ(results[t].info, 0) << "type " << t;
    EXPECT_LT(EigRatio(a[t], results[t], ulp()), kEigThreshold) << "type " << t;
  }
}

// Its shifts are all zero until odd ones are tried.
TEST_P(GpuPaths, TheStagesOfEigFindTheRootsOfUnityOfOneLongCycle) {
  const Matrices a = {Matrix::Of(kStagedOrder, kStagedOrder, [](int64_t i, int64_t j) {
    return i == (j + 1) % kStagedOrder ? 1 : 0;
  })};
  Manner manner;
  const Result eig = Run(Op::kEig, {a})[0];
  EXPECT_TRUE(manner.findings.fallbacks == 0 && manner.findings.missed.empty());
  for (const Number& value : eig[0].entries)
    EXPECT_LT(std::abs(std::pow(value, Wide{kStagedOrder}) - Number(1)) / (kStagedOrder * ulp()),
              kEigThreshold);
  EXPECT_EQ(Run(Op::kEigvals, {a})[0][0], eig[0]);
}

// Only the rounding of each value remains.
TEST_P(GpuPaths, TheStagesOfEigLoseNothingToAnIdentity) {
  const Matrix change = Number(std::sqrt(ulp())) * make.Random(kStagedOrder, kStagedOrder);
  const Matrix a = make.Round(Matrix::Identity(kStagedOrder) + change);
  EXPECT_LT(EigRatio(a, Run(Op::kEig, {Matrices{a}})[0], ulp()), 1);
}

// The reciprocals of this diagonal overflow.
TEST_P(GpuPaths, ALargeTriangleMayHaveATinyDiagonal) {
  constexpr int64_t kOrder = 270;
  const Matrix a = Matrix::Identity(kOrder).WithDiagonal(make.smallest() / 16);
  const Matrix ones = Matrix::Of(kOrder, 1, [](int64_t, int64_t) { return 1; });
  EXPECT_EQ(Run(Op::kSolveTriangular, {Matrices{a}, Matrices{a * ones}}, {.upper = true})[0][0],
            ones);
}

// The others are singular, tiny, huge or not finite, and so take other turns in the kernels.
TEST_P(GpuPaths, TheBitsOfASmallAnswerDoNotDependOnItsBatch) {
  constexpr size_t kCount = 37;
  for (const auto& [operation, options] : AllCalls()) {
    if (operation.op == Op::kSum) continue;
    for (const int64_t n : {3, 8, 13, 32}) {
      SCOPED_TRACE(Cat(operation.name, ", order ", n));
      std::vector<Operand> operands = Samples(make, operation, n, n < 32 ? kCount : 6);
      Matrices& a = operands[0].matrices;
      a[1] = a[1].Resized(n, n / 2).Resized(n, n);
      a[2] = make.Round(Number(make.smallest() / eps()) * a[2]);
      a[3](n - 1, 0) = kNan;
      a[4] = make.Round(Number(eps() / make.smallest()) * a[4]);
      Manner manner;  // The tiny and the huge one may overflow, and so miss its check.
      const auto together = Run(operation.op, operands, options);
      const auto alone = Run(operation.op, operands, options, 1);
      for (size_t b = 0; b < together.size(); ++b) {
        EXPECT_EQ(together[b].info, alone[b].info) << b;
        EXPECT_TRUE(together[b].bytes == alone[b].bytes) << b;
      }
    }
  }
}

}  // namespace
}  // namespace linalgd::test
