// The checks catch what they promise to. That they pass good answers is shown by all other tests.
#include "base/text.h"
#include "ops/operation.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Checks);

// The matrices whose bytes differ.
Indices Changed(const std::vector<Result>& before, const std::vector<Result>& after) {
  Indices changed;
  for (int64_t b = 0; b < std::ssize(before); ++b) {
    if (before[b].bytes != after[b].bytes) changed.push_back(b);
  }
  return changed;
}

// A new operation fails here until it has a check.
TEST_P(Checks, OneSpoiltEntryIsCaughtInItsOwnMatrix) {
  for (const auto& [operation, options] : AllCalls()) {
    if (operation.op == Op::kDet || operation.op == Op::kSlogdet) continue;
    // An estimate, and a few values without their vectors, are held to bounds alone.
    if (options.condition || (operation.op == Op::kSvdvals && options.k) ||
        (operation.op == Op::kEigvalsh && options.subset_by_index.size > 0))
      continue;
    for (const int64_t n : {1, 4, 7, 12, 33}) {
      std::vector<Operand> operands = Samples(make, operation, n, n < 33 ? 37 : 2);
      // With `b`, these have weaker claims.
      if (operation.op == Op::kEigvalsh || options.subset_by_index.size > 0) operands.pop_back();
      const auto sound = Run(operation.op, operands, options);
      for (uint64_t seed = 0; seed < (n < 33 ? 4 : 2); ++seed) {
        SCOPED_TRACE(Cat(operation.name, ", order ", n, ", seed ", seed));
        Manner manner;
        manner.attempt = {{Coverage::kAll, seed}, false, true};
        const Indices changed = Changed(sound, Run(operation.op, operands, options));
        EXPECT_EQ(changed.size(), 1);
        EXPECT_EQ(manner.findings.missed, changed);
        EXPECT_TRUE(manner.findings.checked_all);
      }
    }
  }
}

// On a GPU, the blocks of a cluster share the check of each.
TEST_P(Checks, ASpoiltEntryIsCaughtInAFewLargeMatrices) {
  constexpr int64_t kCols = 8;
  const int64_t rows = ((1 << 20) / (kCols * SizeOf(GetParam()))) + 3;
  const Matrices a = {make.Random(rows, kCols), make.Random(rows, kCols)};
  const auto sound = Run(Op::kSvd, {a}, {.thin = true});
  Manner manner;
  manner.attempt = {{Coverage::kAll, 1}, false, true};
  const Indices changed = Changed(sound, Run(Op::kSvd, {a}, {.thin = true}));
  EXPECT_EQ(changed.size(), 1);
  EXPECT_EQ(manner.findings.missed, changed);
}

TEST_P(Checks, TheyWorkAtBothEndsOfTheRange) {
  const Matrix a = make.Conditioned(6, 6, 10);
  for (const Matrix& scaled : make.Scalings(make.Round(a * a.Adjoint()))) {
    for (const Op op : {Op::kInv, Op::kCholesky, Op::kQr, Op::kEigh, Op::kEig, Op::kSvd,
                        Op::kSvdvals, Op::kPinv}) {
      Run(op, {Matrices{scaled}});
      Manner manner;
      manner.attempt.corrupt = true;
      Run(op, {Matrices{scaled}});
      EXPECT_EQ(manner.findings.missed, Indices{0}) << OperationOf(op).name << scaled.Norm();
    }
  }
}

// Their rounding errors all go one way, in a check too.
TEST_P(Checks, LongSumsOfEqualTermsPass) {
  const auto constant = [&](int64_t rows, int64_t cols) {
    return Matrices{make.Round(Matrix::Of(rows, cols, [](int64_t, int64_t) { return 0.1L; }))};
  };
  Run(Op::kSum, {constant(300, 300)}, {.axis = 1});
  Run(Op::kSvdvals, {constant(20'000, 4)});
}

TEST_P(Checks, AnEmptyMatrixWithALongSideIsNotWorthItsVectors) {
  Manner manner;
  const Tensor empty{{GetParam(), {int64_t{1} << 28, 0}}, {}};
  RunTensors(Op::kLstsq, {empty, empty}, {});
  EXPECT_FALSE(manner.findings.checked_all);
}

TEST_P(Checks, ADeterminantBeyondHadamardsBoundIsCaught) {
  Manner manner;
  manner.attempt.corrupt = true;
  for (const Op op : {Op::kDet, Op::kSlogdet}) {
    Run(op, {Matrices{make.Round(Number(3) * make.Unitary(5, 5))}});
    EXPECT_EQ(manner.findings.missed, Indices{0});
  }
}

TEST_P(Checks, AProductOfNanIsUncheckableAndAFailedMatrixHasNothingToCheck) {
  Matrices a = {make.Random(5, 5), make.Random(5, 5)};
  a[1](2, 3) = kNan;
  Manner manner;
  Run(Op::kMatmul, {a, a});
  EXPECT_EQ(manner.findings.uncheckable, Indices{1});
  EXPECT_EQ(manner.findings.missed, Indices());
  Run(Op::kInv, {a});
  EXPECT_EQ(manner.findings.uncheckable, Indices());
  EXPECT_EQ(manner.findings.missed, Indices());
}

TEST_P(Checks, ASampleDoesNotReadABroadcastOperandOnceForEachMatrix) {
  Operand a(Matrices{make.Conditioned(20, 20, 2)});
  a.batch = Shape();
  Manner manner;
  manner.attempt.checking.coverage = Coverage::kSample;
  Run(Op::kSolve, {a, make.RandomLike(Matrices(50), 20, 1)});
  EXPECT_FALSE(manner.findings.checked_all);
  Run(Op::kSolve, {Matrices(2, a.matrices[0]), make.RandomLike(Matrices(2), 20, 1)});
  EXPECT_TRUE(manner.findings.checked_all);
}

TEST_P(Checks, AnSvdWithinLeastSquaresIsNotTrusted) {
  const Matrices b = {make.Random(40, 1)};
  Manner manner;
  manner.attempt.checking.coverage = Coverage::kUntrusted;
  Run(Op::kLstsq, {Matrices{make.Conditioned(40, 33, 2)}, b});
  EXPECT_FALSE(manner.findings.checked_all);
  Run(Op::kLstsq, {Matrices{make.Conditioned(40, 33, 2, 20)}, b});
  EXPECT_TRUE(manner.findings.checked_all);
}

}  // namespace
}  // namespace linalgd::test
