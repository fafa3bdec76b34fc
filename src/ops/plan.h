// A checked call: its shapes, its problem and its cost. Making one allocates no tensor.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/info.h"
#include "core/mix.h"
#include "core/problem.h"
#include "ops/cost.h"

namespace linalgd {

struct Operation;

using Operands = std::array<TensorSpec, kMaxOperands>;

struct Plan {
  const Operation* operation = nullptr;
  Problem problem;
  Shape batch_shape;
  PerTensor<TensorSpec> tensors;
  std::array<Shape, kMaxOperands> operand_batches;  // The leading axes of each operand.
  std::vector<std::string_view> output_names;
  Cost cost;
  // For a batch of mixed sizes, whose `problem` is flat. An item of each shape has its own cost.
  std::shared_ptr<const Mix> mix;
  std::vector<Cost> item_costs;
  // The shapes with the most bytes, and with the longest time on each kind of processor.
  std::array<size_t, 3> heaviest_shapes{};

  // The matrices of its batch.
  int64_t count() const { return mix ? mix->count() : problem.batch.count(); }
  // What one matrix has in each tensor. With mixed sizes, that is the longest item.
  const ItemShape& LongestShape() const { return mix ? mix->Longest() : problem.kind.matrices; }
  bool is_array_step() const { return problem.kind.op == Op::kArray; }
  int output_count() const { return static_cast<int>(output_names.size()); }
  // False when there is nothing to read and nothing to write but an `info` of zeros.
  bool needs_worker() const;
  Cause CauseOf(int32_t info, int64_t matrix = 0) const;
  std::string_view NameOf(int tensor) const;
  // The type and the operands' shapes, for a log: "float64 (8, 3, 3) (3)".
  std::string Describe() const;
};

// Throws Error, which names the operand, what came and what was expected.
Plan MakePlan(const Operation& operation, const Operands& operands, const Options& options);

}  // namespace linalgd
