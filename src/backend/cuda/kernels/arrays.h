// The array steps, compiled for the GPU.
#pragma once

#include "backend/cuda/context.h"
#include "core/problem.h"

namespace linalgd::cuda {

void RunArrayStep(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors);

}  // namespace linalgd::cuda
