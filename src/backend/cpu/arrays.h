// The array steps, compiled for the host.
#pragma once

#include "backend/cpu/device.h"
#include "core/problem.h"

namespace linalgd::cpu {

void RunArrayStep(Device device, const Problem& problem, const PerTensor<std::byte*>& tensors);

}  // namespace linalgd::cpu
