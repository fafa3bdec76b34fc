#pragma once

#include "backend/cuda/context.h"
#include "core/problem.h"

namespace linalgd::cuda {

// Queues a problem whose tensors the device can reach, on the best path for its shape, and checks
// its answers. It waits for the device only where it has something to find out.
Findings Compute(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors,
                 const Attempt& attempt);

}  // namespace linalgd::cuda
