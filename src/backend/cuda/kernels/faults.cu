#undef NDEBUG  // One of the faults is an assertion.
#include <cassert>

#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/faults.h"

namespace linalgd::cuda {
namespace {

// The operands come from the host, so that the compiler cannot see what is wrong.
__global__ void FaultKernel(Injection injection, int* nowhere, unsigned other_lanes) {
  if (injection == Injection::kIllegalAddress) *nowhere = 1;
  if (injection == Injection::kIllegalInstruction) {
    // A lane that is missing from its own mask. The lanes named do not exist, so it cannot wait.
    __syncwarp(other_lanes);
    __trap();
  }
  assert(injection != Injection::kAssert);
}

}  // namespace

void LaunchFault(Context& context, Injection injection) {
  FaultKernel<<<1, 1, 0, context.stream()>>>(injection, nullptr, 0b10);
  CheckLaunch();
}

}  // namespace linalgd::cuda
