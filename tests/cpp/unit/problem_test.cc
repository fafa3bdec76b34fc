#include "core/problem.h"

#include <gtest/gtest.h>

#include <random>

#include "ops/operation.h"
#include "ops/plan.h"
#include "schedule/pieces.h"

namespace linalgd::test {
namespace {

Plan SolvePlan(Shape a, Shape b, int64_t n = 2) {
  a.insert(a.end(), {n, n});
  b.insert(b.end(), {n, 1});
  return MakePlan(OperationOf(Op::kSolve), {{{DType::kFloat64, a}, {DType::kFloat64, b}}}, {});
}

// NumPy's rule, spelt out.
int64_t SourceOf(int64_t flat, const Shape& whole, const Shape& own) {
  const Shape index = Unravel(flat, whole);
  int64_t source = 0;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    source = (source * own[axis]) + (index[whole.size() - own.size() + axis] % own[axis]);
  }
  return source;
}

TEST(Slice, PiecesCoverABroadcastBatchAndPointAtTheRightMatrices) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::array<Shape, 2> batches;
    for (size_t axis = random() % 5; axis > 0; --axis) {
      const auto extent = static_cast<int64_t>(1 + (random() % 4));
      for (Shape& batch : batches) {
        if (!batch.empty() || random() % 4 != 0) batch.push_back(random() % 3 == 0 ? 1 : extent);
      }
    }
    const Plan plan = SolvePlan(batches[0], batches[1]);
    const auto most = static_cast<int64_t>(1 + (random() % 12));
    for (int64_t begin = 0; begin < plan.problem.batch.count();) {
      const auto [piece, offsets] = Slice(plan.problem, begin, most);
      const Shape extents(piece.batch.extents.begin(),
                          piece.batch.extents.begin() + piece.batch.rank);
      ASSERT_GE(piece.batch.count(), 1);
      ASSERT_LE(piece.batch.count(), most);
      ASSERT_EQ(offsets[kInfoTensor], begin * 4);
      for (int64_t b = 0; b < piece.batch.count(); ++b, ++begin) {
        for (const int operand : {0, 1}) {
          int64_t source = offsets.at(operand) / piece.kind.matrices.at(operand).bytes();
          for (int axis = 0; axis < piece.batch.rank; ++axis) {
            source += Unravel(b, extents)[axis] * piece.batch.StepsOf(operand).at(axis);
          }
          ASSERT_EQ(source, SourceOf(begin, plan.batch_shape, batches.at(operand)));
        }
      }
    }
  }
}

TEST(Slice, OffsetsPassTwoToTheThirtyOne) {
  const Plan plan = SolvePlan({int64_t{1} << 33}, {});
  const Piece piece = Slice(plan.problem, (int64_t{1} << 33) - 3, 100);
  EXPECT_EQ(piece.problem.batch.count(), 3);
  EXPECT_EQ(piece.offsets[0], ((int64_t{1} << 33) - 3) * 32);
  EXPECT_EQ(piece.offsets[1], 0);
}

TEST(Pieces, ASharedMatrixIsNotFactoredAgainForEveryFewRightHandSides) {
  const Plan shared = SolvePlan({}, {100000}, 2000);
  for (const Processor processor : {Processor::kCpu, Processor::kGpu}) {
    const Problem piece = Slice(shared.problem, 0, PieceLimit(shared, processor)).problem;
    EXPECT_GT(EstimateFlops(shared.cost, piece), 4 * shared.cost.factor_flops);
  }
}

TEST(Pieces, LargeEigenproblemsReachAGpuTogetherWhileItsStagesCanTakeThem) {
  const auto limit = [](int64_t n) {
    const Operands operands = {TensorSpec{DType::kFloat64, {1000, n, n}}};
    return PieceLimit(MakePlan(OperationOf(Op::kEigvals), operands, {}), Processor::kGpu);
  };
  EXPECT_EQ(limit(512), 128);
  EXPECT_EQ(limit(1024), 16);
  EXPECT_EQ(limit(1025), 1);
}

}  // namespace
}  // namespace linalgd::test
