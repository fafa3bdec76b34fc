#pragma once

#include "backend/cuda/context.h"
#include "core/mix.h"

namespace linalgd::cuda {

// As Compute(), for a batch of mixed sizes. `kind` gives the operation and its options.
Findings ComputeMixed(Context& context, const Kind& kind, const Mix& mix,
                      const PerTensor<std::byte*>& tensors, const Attempt& attempt);

// As checks::Inspect(), with each item judged at its own size and where it lies.
void InspectMixed(Context& context, const Kind& kind, const Mix& mix,
                  const PerTensor<std::byte*>& tensors, const Attempt& attempt, Findings& findings);

}  // namespace linalgd::cuda
