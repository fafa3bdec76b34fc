#pragma once

#include "backend/cuda/context.h"
#include "core/problem.h"

namespace linalgd::cuda {

// Queues a problem whose tensors the device can reach, on the best path for its shape.
void Enqueue(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors);

}  // namespace linalgd::cuda
