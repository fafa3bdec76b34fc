// The planners of the steps in arrays.proto, which says what they mean. Each throws Error. A
// `dtype` of kNone leaves the result in its own type.
#pragma once

#include <array>
#include <span>

#include "ops/operation.h"
#include "ops/plan.h"
#include "ops/view.h"

namespace linalgd {

using ArrayOperands = std::array<Viewed, ArrayWork::kOperands>;

// In the order of ArrayStep.
std::span<const Operation> AllArraySteps();

Plan PlanMap(Function function, const ArrayOperands& operands, DType dtype);
Plan PlanReduce(Reduction reduction, const Viewed& a, std::span<const int64_t> axes,
                double correction, DType dtype);
Plan PlanScan(Reduction reduction, const Viewed& a, int64_t axis, DType dtype);
Plan PlanSort(const Viewed& a, int64_t axis, bool descending);
Plan PlanTake(const Viewed& a, const Viewed& indices, int64_t axis);
Plan PlanPut(const ArrayOperands& operands, int64_t axis);
Plan PlanAssign(const Viewed& a, const Viewed& values, View into);
Plan PlanJoin(const ArrayOperands& operands, int64_t axis, DType dtype);
Plan PlanArange(int64_t count, DType dtype);

}  // namespace linalgd
