// What the notation of operations.yaml cannot say. Everything here throws Error.
#pragma once

#include "ops/planner.h"

namespace linalgd {

// The planners of the operations that are `irregular`.
void PlanMatmul(Planner& call);
void PlanAdd(Planner& call);
void PlanSum(Planner& call);

// The `rules` of regular ones.
void CheckRcond(const Planner& call);
void CheckTruncation(const Planner& call);
void CheckPower(const Planner& call);
void CheckJitter(const Planner& call);
void CheckReflectors(const Planner& call, int64_t count, int64_t most);

// The sizes `j` that options choose, out of `most`.
int64_t CountSubset(const Planner& call, int64_t most);
int64_t CountLargest(const Planner& call, int64_t most);

}  // namespace linalgd
