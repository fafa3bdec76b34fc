// What the library wrappers share: types, limits and workspaces.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "backend/blas_types.h"
#include "backend/cuda/classify.h"
#include "backend/cuda/context.h"
#include "backend/cuda/kernels/addresses.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
using Vendor = decltype(Pick<T>(float(), double(), cuComplex(), cuDoubleComplex()));

template <class T>
inline constexpr cudaDataType kDataType = Pick<T>(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);

template <class T>
Vendor<T>* Raw(T* pointer) {
  return reinterpret_cast<Vendor<T>*>(pointer);
}

// The device array of matrix addresses that batched calls take.
template <class T>
Vendor<T>** Addresses(Context& context, const Stack<T>& stack) {
  return reinterpret_cast<Vendor<T>**>(AddressList<T>::Of(context, stack));
}

// Cuts a stack into runs that every batched routine takes: some fail beyond 32,768 matrices, and
// some count a call's bytes in 32 bits. Calls `visit(first, count)` for each.
template <class T, class Visit>
void InBatches(const Stack<T>& stack, Visit visit, int64_t most = 32768) {
  const int64_t bytes = std::max<int64_t>(stack.matrix_step * int64_t{sizeof(T)}, 1);
  const int64_t limit = std::clamp<int64_t>(std::numeric_limits<int32_t>::max() / bytes, 1, most);
  InChunks(stack.count, limit, [&](int64_t first, int64_t count) { visit(first, Narrow(count)); });
}

// The two workspaces of cuSOLVER's 64-bit routines.
struct Workspace {
  // `ask(&device_bytes, &host_bytes)` is the routine's bufferSize.
  template <class Ask>
  Workspace(Context& context, const char* call, Ask ask) {
    Check(ask(&device_bytes, &host_bytes), call);
    device = context.Allocate(static_cast<int64_t>(device_bytes));
    host = context.AllocateOnHost(host_bytes);
  }

  size_t device_bytes = 0;
  size_t host_bytes = 0;
  void* device = nullptr;
  void* host = nullptr;
};

}  // namespace linalgd::cuda
