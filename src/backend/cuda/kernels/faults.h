#pragma once

#include "backend/cuda/context.h"
#include "core/fault.h"

namespace linalgd::cuda {

// Queues a kernel of one thread that really faults, and so ruins this process's context.
void LaunchFault(Context& context, Injection injection);

}  // namespace linalgd::cuda
