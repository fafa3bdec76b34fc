#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/checks/exam.h"
#include "backend/cuda/context.h"

namespace linalgd::cuda {

// Waits for the verdict on each item. There are none if all have passed.
std::vector<checks::Verdict> Examine(Context& context, const checks::Exam& exam);

// An item of a batch of mixed sizes.
struct ExamItem {
  int64_t exam;               // The number of the one for its shape, which is of one matrix.
  PerTensor<int64_t> starts;  // The bytes from that exam's tensors to its own.
};

// Waits for the verdict on each such item. Each exam must have one at least.
std::vector<checks::Verdict> Examine(Context& context, std::span<const checks::Exam> exams,
                                     std::span<const ExamItem> items);

}  // namespace linalgd::cuda
