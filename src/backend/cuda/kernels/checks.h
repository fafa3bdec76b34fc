#pragma once

#include <vector>

#include "backend/checks/exam.h"
#include "backend/cuda/context.h"

namespace linalgd::cuda {

// Waits for the verdict on each item. There are none if all have passed.
std::vector<checks::Verdict> Examine(Context& context, const checks::Exam& exam);

}  // namespace linalgd::cuda
