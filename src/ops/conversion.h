// A client promotes the operands that it sends. For those that are on the server already, the
// server does, in a step of its own.
#pragma once

#include "ops/plan.h"

namespace linalgd {

// Whether every number of the first type is one of the second.
bool Widens(DType from, DType to);

// For types that widen, and from float64 to int32, where what is no such integer becomes 0.
Plan PlanConversion(const TensorSpec& tensor, DType to);

}  // namespace linalgd
