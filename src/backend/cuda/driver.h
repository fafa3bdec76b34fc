#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace linalgd::cuda {

// Through the runtime, so that the worker loads where there is no driver. Null if there is none.
template <class Function>
Function* DriverFunction(const char* name) {
  constexpr int kInterfaceVersion = 13000;
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, kInterfaceVersion, cudaEnableDefault);
  return reinterpret_cast<Function*>(function);
}

}  // namespace linalgd::cuda
