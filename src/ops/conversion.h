// The types in which operands meet. A client promotes the operands that it sends, unless they are
// of a narrow type. For the others the server does, in a step of its own.
#pragma once

#include <span>

#include "ops/plan.h"
#include "ops/view.h"

namespace linalgd {

// Whether every number of the first type is one of the second, which is one of the four scalar
// types. As in NumPy, float64 counts as holding every integer.
bool Widens(DType from, DType to);

// The first of bool, int32, int64 and the four scalar types that holds all of these.
DType Promoted(std::span<const DType> dtypes);

// Makes a dense tensor of the type `to`.
Plan PlanConversion(const Viewed& operand, DType to);
// From float64 to int32. What is no such integer becomes 0, which is no pivot.
Plan PlanPivotConversion(const Viewed& operand);

}  // namespace linalgd
