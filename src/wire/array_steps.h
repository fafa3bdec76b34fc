// From the messages of arrays.proto to their planners.
#pragma once

#include "linalgd/v1/compute.pb.h"
#include "ops/array_plans.h"

namespace linalgd::wire {

// As it came, unchecked.
View ToView(const v1::View& message);

// The request's operation must be an array step. Throws Error.
Plan PlanArrayStep(const v1::ComputeRequest& request, const ArrayOperands& operands);

}  // namespace linalgd::wire
