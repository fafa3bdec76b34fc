#pragma once

#include <cstdint>
#include <span>

#include "ops/plan.h"

namespace linalgd::cli {

// Lists the first failed matrices on standard error, by index and cause, and counts them all.
void ReportFailures(const Plan& plan, std::span<const int32_t> info);

}  // namespace linalgd::cli
