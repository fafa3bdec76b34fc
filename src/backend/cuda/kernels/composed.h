// The shared routines, compiled for the GPU.
#pragma once

#include "backend/cuda/context.h"
#include "backend/task.h"

namespace linalgd::cuda {

Task MakeTask(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors);
void RunComposed(Context& context, const Task& task);

}  // namespace linalgd::cuda
