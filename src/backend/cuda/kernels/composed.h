// The shared routines, compiled for the GPU.
#pragma once

#include <vector>

#include "backend/cuda/context.h"
#include "backend/task.h"

namespace linalgd::cuda {

Task MakeTask(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors);
void RunComposed(Context& context, const Task& task);
// For the `chosen` matrices alone.
void RunComposedOn(Context& context, const Task& task, const std::vector<int32_t>& chosen);

}  // namespace linalgd::cuda
