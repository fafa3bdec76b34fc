#include "core/problem.h"

#include <algorithm>

namespace linalgd {

Batch Batch::Of(const Shape& shape, const std::array<Shape, kMaxOperands>& operands) {
  Batch batch{.rank = 0};
  unsigned previous = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    unsigned repeating = 0;
    const size_t from_end = shape.size() - axis;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      const Shape& own = operands.at(operand);
      if (own.size() < from_end || own[own.size() - from_end] == 1) repeating |= 1U << operand;
    }
    if (batch.rank > 0 && repeating == previous) {
      batch.extents.at(batch.rank - 1) *= shape[axis];
      continue;
    }
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      batch.repeats.at(operand) |= (repeating >> operand & 1) << batch.rank;
    }
    batch.extents.at(batch.rank++) = shape[axis];
    previous = repeating;
  }
  return batch.rank == 0 ? Dense(1) : batch;
}

int64_t Batch::CountOf(int tensor) const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (!Repeats(tensor, axis)) count *= extents.at(axis);
  }
  return count;
}

std::array<int64_t, kMaxRank> Batch::StepsOf(int tensor) const {
  std::array<int64_t, kMaxRank> steps{};
  int64_t step = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (Repeats(tensor, axis)) continue;
    steps.at(axis) = step;
    step *= extents.at(axis);
  }
  return steps;
}

int64_t Problem::bytes() const {
  int64_t total = 0;
  for (int tensor = 0; tensor < kTensors; ++tensor) total += BytesOf(tensor);
  return total;
}

bool Problem::broadcasts() const {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const bool present = kind.matrices.at(operand).dtype != DType::kNone;
    if (present && batch.CountOf(operand) != batch.count()) return true;
  }
  return false;
}

Piece Slice(const Problem& whole, int64_t begin, int64_t most) {
  const Batch& batch = whole.batch;
  const auto steps = batch.StepsOf(kInfoTensor);
  const auto index = [&](int axis) { return begin / steps.at(axis) % batch.extents.at(axis); };

  // The piece has one index on the axes before `cut`, a range on it, and all of those after it.
  int cut = 0;
  while (steps.at(cut) > most || begin % steps.at(cut) != 0) ++cut;

  Piece piece{.problem = whole, .offsets = {}};
  auto& extents = piece.problem.batch.extents;
  std::fill_n(extents.begin(), cut, 1);
  extents.at(cut) = std::min(most / steps.at(cut), extents.at(cut) - index(cut));
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const auto own_steps = batch.StepsOf(tensor);
    int64_t first = 0;
    for (int axis = 0; axis <= cut; ++axis) first += index(axis) * own_steps.at(axis);
    piece.offsets.at(tensor) = first * whole.kind.matrices.at(tensor).bytes();
  }
  return piece;
}

}  // namespace linalgd
