#undef NDEBUG  // One of the faults is an assertion.
#include <cassert>

#include "backend/cuda/kernels/common/launch.cuh"
#include "backend/cuda/kernels/faults.h"

namespace linalgd::cuda {
namespace {

// The operands come from the host, so that the compiler cannot see what is wrong.
__global__ void FaultKernel(Injection injection, int* nowhere, unsigned one) {
  if (injection == Injection::kIllegalAddress) *nowhere = 1;
  // A barrier's count must be a multiple of the warp's size. To arrive at one never waits.
  if (injection == Injection::kIllegalInstruction) asm volatile("bar.arrive 1, %0;" ::"r"(one));
  assert(injection != Injection::kAssert);
}

}  // namespace

void LaunchFault(Context& context, Injection injection) {
  Launch(context, FaultKernel, {1, 1}, injection, nullptr, 1);
}

}  // namespace linalgd::cuda
