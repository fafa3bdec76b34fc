#include "client/cpp/parts.h"

#include <algorithm>

namespace linalgd::detail {
namespace {

constexpr int64_t kPartBytes = int64_t{4} << 20;
// Each part carries a shared operand anew. Unless the server's limits force more, that may add
// this share to the bytes that a call moves.
constexpr double kRepeatShare = 1.0 / 8;

Batch WithEveryAxis(const Plan& plan) {
  const Shape& shape = plan.batch_shape;
  if (shape.empty()) return Batch::Dense(1);
  Batch batch{.rank = static_cast<int>(shape.size())};
  std::ranges::copy(shape, batch.extents.begin());
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    Shape own = plan.operand_batches.at(operand);
    own.insert(own.begin(), shape.size() - own.size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (own[axis] == 1) batch.repeats.at(operand) |= 1U << axis;
    }
  }
  return batch;
}

}  // namespace

Parts::Parts(const Request& request, bool verify) {
  Prepared prepared = Prepare(request);
  header_ = std::move(prepared.header);
  if (verify) header_.set_verify(true);
  operands_ = std::move(prepared.operands);
  plan_ = std::move(prepared.plan);
  problem_ = {plan_.problem.kind, WithEveryAxis(plan_)};
  most_ = problem_.batch.count();
  part_bytes_ = problem_.bytes();
}

void Parts::FitTo(const v1::Limits& limits) {
  const int64_t count = problem_.batch.count();
  if (count <= 1) return;
  const int64_t budget = limits.host_memory_bytes();
  const auto first = [&](int64_t most) { return Slice(problem_, 0, most).problem; };
  const int64_t target = std::min(kPartBytes, budget / 8);
  // Midway between one matrix and the budget, so that a shared operand that fills most of the
  // budget still goes with many right-hand sides at a time.
  const int64_t ceiling = (first(1).bytes() + budget) / 2;

  for (most_ = std::min(count, limits.max_matrices()); most_ > 1; most_ = CeilDiv(most_, 2)) {
    const Problem half = first(CeilDiv(most_, 2));
    const double traffic = static_cast<double>(half.bytes()) * count / half.batch.count();
    const bool cheap = traffic <= (1 + kRepeatShare) * problem_.bytes();
    if (first(most_).bytes() <= (cheap ? target : ceiling)) break;
  }
  part_bytes_ = first(most_).bytes();
  // Half of the budget is left to other callers.
  useful_lanes_ = std::max<int64_t>(std::min({CeilDiv(count, first(most_).batch.count()),
                                              budget / 2 / part_bytes_, limits.max_calls()}),
                                    1);
}

std::optional<Part> Parts::Next() {
  if (!next_) return std::nullopt;
  const int64_t count = problem_.batch.count();
  Part part{*next_, most_ == count ? Piece{problem_, {}} : Slice(problem_, *next_, most_), header_};
  const Batch& batch = part.piece.problem.batch;
  next_ = part.begin + batch.count();
  if (next_ == count) next_.reset();
  if (most_ == count) return part;

  // Each operand keeps its rank, on which the meaning of a vector or of an axis depends.
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const auto axes = static_cast<int>(plan_.operand_batches.at(operand).size());
    for (int axis = 0; axis < axes; ++axis) {
      const int whole_axis = batch.rank - axes + axis;
      if (batch.Repeats(operand, whole_axis)) continue;
      OperandIn(part.header, plan_.NameOf(operand)).set_shape(axis, batch.extents.at(whole_axis));
    }
  }
  return part;
}

}  // namespace linalgd::detail
