#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/map_chain.h"
#include "core/mix.h"
#include "core/problem.h"

namespace linalgd::cuda {

// For these, Compute() waits to learn whether a path has given up on a matrix.
inline bool MayGiveUp(Op op) { return IsSpectral(op) || op == Op::kLstsq; }

// Queues a problem whose tensors the device can reach, on the best path for its shape, and checks
// its answers. It waits for the device only where it has something to find out.
Findings Compute(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors,
                 const Attempt& attempt);

// The same for any step of a lane. A batch of mixed sizes has a `mix`, and a map that may lag can
// stay in `maps`.
Findings ComputeStep(Context& context, MapChain& maps, const Problem& problem, const Mix* mix,
                     const PerTensor<std::byte*>& tensors, const Attempt& attempt);

// Only queues a problem on the first path, and so never waits. A matrix on which that path gives up
// keeps the `info` kInfoDoubtful, and raises the context's doubt.
void Queue(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors);

}  // namespace linalgd::cuda
