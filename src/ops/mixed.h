// Plans a batch of mixed sizes, with the operation's own planner for each distinct shape.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "ops/plan.h"

namespace linalgd {

// The sizes of an operand's items. Vectors have no `columns`.
struct ItemSizes {
  std::span<const int32_t> rows;
  std::span<const int32_t> columns;
};
using MixedSizes = std::array<std::optional<ItemSizes>, kMaxOperands>;

// `operands` are the packed tensors, whose shapes must be sound. Throws Error, which names the
// first item that is at fault.
Plan MakeMixedPlan(const Operation& operation, const Operands& operands, const MixedSizes& sizes,
                   const Options& options);

// The cost of some items of such a plan, for their flat problem.
Cost CostOfItems(const Plan& plan, int64_t begin, int64_t count);

}  // namespace linalgd
