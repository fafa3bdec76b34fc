#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/map_chain.h"
#include "core/problem.h"

namespace linalgd::cuda {

// Queues a problem whose tensors the device can reach, on the best path for its shape, and checks
// its answers. It waits for the device only where it has something to find out. A map that
// may lag can stay in `maps`.
Findings Compute(Context& context, MapChain& maps, const Problem& problem,
                 const PerTensor<std::byte*>& tensors, const Attempt& attempt);

}  // namespace linalgd::cuda
