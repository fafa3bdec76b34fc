// The step that copies a tensor into or out of a GPU's memory, which only a worker can reach. No
// caller names it: the server adds it to a call, or makes a call of it.
#pragma once

#include "ops/plan.h"

namespace linalgd {

// Its batch is the elements, so it is cut into pieces like an operation.
Plan PlanTransfer(DType dtype, int64_t bytes);
bool IsTransfer(const Plan& plan);

}  // namespace linalgd
