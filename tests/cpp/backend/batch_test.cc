// What holds for every operation: bad neighbours, broadcasting, empty axes and long batches.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/problem.h"
#include "ops/operation.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Batches);

// Another path or batch size may round otherwise, and flip the signs of vectors.
testing::AssertionResult Agree(const Result& got, const Result& expected, Wide eps) {
  if (got.info != expected.info) return testing::AssertionFailure() << "info " << got.info;
  for (size_t k = 0; k < expected.outputs.size(); ++k) {
    for (size_t e = 0; e < expected[k].entries.size(); ++e) {
      const Wide a = std::abs(got[k].entries.at(e));
      const Wide b = std::abs(expected[k].entries[e]);
      if (a == b || std::abs(a - b) <= std::sqrt(eps) * (1 + b)) continue;
      return testing::AssertionFailure()
             << "output " << k << ", entry " << e << ": " << a << " for " << b;
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Batches, NanOrInfFailsItsOwnMatrixAlone) {
  for (const auto& [operation, options] : AllCalls()) {
    if (!CanFail(operation.op)) continue;
    for (const int64_t n : {3, 7, 32, 33}) {
      const std::vector<Operand> good = Samples(make, operation, n, 4);
      const auto expected = Run(operation.op, good, options);
      for (size_t operand = 0; operand < good.size(); ++operand) {
        if (good[operand].dtype == DType::kInt32) continue;
        SCOPED_TRACE(Cat(operation.name, ", order ", n, ", operand ", operand));
        std::vector<Operand> given = good;
        given[operand].matrices[0](n - 1, 0) = kNan;
        given[operand].matrices[2](1, 0) = IsComplex(GetParam()) ? Number(0, -INFINITY) : INFINITY;
        const auto results = Run(operation.op, given, options);
        for (const size_t t : {0, 2}) {
          EXPECT_EQ(results[t].info, kInfoNotFinite);
          for (const Matrix& output : results[t].outputs) {
            const bool integers = &output != results[t].outputs.data() && output.Norm() == 0;
            EXPECT_TRUE(output.AllNan() || integers);
          }
          EXPECT_TRUE(Agree(results[t + 1], expected[t + 1], eps()));
        }
      }
    }
  }
}

// A copy of an operand's matrices for each place in the (2, 3) batch.
Operand Expanded(Operand operand) {
  const Shape own = operand.batch.value_or(Shape());
  Matrices copies;
  for (int64_t b = 0; b < 6; ++b) {
    copies.push_back(operand.matrices[((b / 3 % own[0]) * own[1]) + (b % 3 % own[1])]);
  }
  operand.matrices = copies;
  operand.batch = Shape{2, 3};
  return operand;
}

TEST_P(Batches, BroadcastOperandsGiveWhatCopiesWould) {
  // The batch shapes of the leading operands, and of the last.
  const std::vector<std::pair<Shape, Shape>> patterns = {
      {{1, 1}, {2, 3}}, {{1, 3}, {2, 1}}, {{2, 1}, {2, 3}}, {{2, 3}, {1, 1}}};
  for (const auto& [operation, options] : AllCalls()) {
    if (operation.operands.size() < 2) continue;
    for (const int64_t n : {3, 33}) {
      for (const auto& [leading, last] : patterns) {
        std::vector<Operand> given;
        for (const Parameter& parameter : operation.operands) {
          const Shape& batch = &parameter == &operation.operands.back() ? last : leading;
          given.push_back(Sample(make, parameter, n, Product(batch)));
          given.back().batch = batch;
        }
        // A singular matrix among them, which for lstsq is one of low rank.
        if (given[0].matrices.size() > 1)
          given[0].matrices[1] = given[0].matrices[1].Resized(n, 1).Resized(n, n);
        std::vector<Operand> copied;
        std::ranges::transform(given, std::back_inserter(copied), Expanded);

        const auto results = Run(operation.op, given, options);
        const auto expected = Run(operation.op, copied, options);
        for (size_t b = 0; b < expected.size(); ++b) {
          SCOPED_TRACE(Cat(operation.name, ", order ", n, ", ", ToString(leading), ", matrix ", b));
          EXPECT_EQ(results.at(b).info, expected[b].info);
          EXPECT_TRUE(expected[b].info != 0 || Agree({{results[b][0]}}, {{expected[b][0]}}, eps()));
        }
      }
    }
  }
}

TEST_P(Batches, EmptyAxesGiveNumPysValues) {
  const auto zeros = [](int64_t rows, int64_t cols) {
    return Matrices(2, Matrix::Zeros(rows, cols));
  };
  for (const auto& [operation, options] : AllCalls()) {
    if (options.k || options.subset_by_index.size > 0) continue;  // There is nothing to choose.
    for (const Result& result : Run(operation.op, Samples(make, operation, 0, 2), options)) {
      EXPECT_EQ(result.info, 0) << operation.name;
    }
  }
  EXPECT_EQ(Run(Op::kDet, {zeros(0, 0)})[1][0](0), Number(1));
  EXPECT_EQ(Run(Op::kSlogdet, {zeros(0, 0)})[1].outputs,
            (Matrices{Matrix::Identity(1), Matrix::Zeros(1, 1)}));
  EXPECT_EQ(Run(Op::kSvd, {zeros(0, 2)})[1][2], Matrix::Identity(2));
  EXPECT_EQ(Run(Op::kSvd, {zeros(3, 0)})[1][0], Matrix::Identity(3));
  EXPECT_EQ(Run(Op::kQr, {zeros(3, 0)}, {.mode = QrMode::kComplete})[1][0], Matrix::Identity(3));
  EXPECT_EQ(Run(Op::kSolve, {zeros(2, 2), zeros(2, 0)})[1].info, 1);
  EXPECT_EQ(Run(Op::kLstsq, {zeros(0, 3), zeros(0, 2)})[1].outputs,
            (Matrices{Matrix::Zeros(3, 2), Matrix::Zeros(2, 1), Matrix::Zeros(1, 1)}));
  EXPECT_EQ(Run(Op::kLstsq, {zeros(2, 0), Matrices(2, Matrix::Identity(2))})[1][1](1), Number(1));
  const Matrices identities(2, Matrix::Identity(2));
  EXPECT_EQ(Run(Op::kLstsq, {identities, zeros(2, 0)})[1][2](0), Number(2));
}

// Past the limits of libraries and of a grid's second axis. The batch repeats with a period that
// no chunk's length shares, so a wrong offset shows.
TEST_P(Batches, LongBatchesAreRightToTheEnd) {
  constexpr size_t kPeriod = 7;
  constexpr size_t kCount = 65541;
  for (const auto& [operation, options] : AllCalls()) {
    if (operation.op == Op::kSum) continue;  // It counts its batch otherwise.
    std::vector<Operand> operands = Samples(make, operation, 2, kPeriod);
    const auto expected = Run(operation.op, operands, options);
    for (Operand& operand : operands) {
      operand.matrices.reserve(kCount);
      for (size_t b = kPeriod; b < kCount; ++b)
        operand.matrices.push_back(operand.matrices[b % kPeriod]);
    }
    const auto results = Run(operation.op, operands, options);
    for (size_t b = 0; b < kCount; ++b) {
      ASSERT_TRUE(Agree(results[b], expected[b % kPeriod], eps())) << operation.name << ", " << b;
    }
  }
}

}  // namespace
}  // namespace linalgd::test
