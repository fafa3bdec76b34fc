#include "backend/cuda/kernels/composed.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/subset.h"

namespace linalgd::cuda {

Task MakeTask(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  Device device(context);
  return routines::MakeTask(device, problem, tensors);
}

void RunComposed(Context& context, const Task& task) {
  Device device(context);
  routines::Run(device, task);
}

void RunComposedOn(Context& context, const Task& task, const std::vector<int32_t>& chosen) {
  Device device(context);
  routines::RunOn(device, task, chosen);
}

}  // namespace linalgd::cuda
