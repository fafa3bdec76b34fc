// One lane's stream, library handles and scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "backend/cuda/classify.h"

namespace linalgd::cuda {

template <auto kDestroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    kDestroy(handle);
  }
};

// Owns a handle of CUDA or of one of its libraries.
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

class Context {
 public:
  // The calling thread's current device must be the lane's, here and in every method.
  explicit Context(bool dirty_scratch);

  cudaStream_t stream() const { return stream_.get(); }
  // Handles are made on first use, since they cost time and our own kernels need none.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();
  cusolverDnParams_t solver_params();

  // Device memory, and host memory for a library, until the next Finish().
  std::byte* Allocate(int64_t bytes);
  std::byte* AllocateOnHost(size_t bytes);

  void Upload(void* device, const void* host, size_t bytes);
  // Waits until the bytes have arrived.
  void Download(void* host, const void* device, size_t bytes);
  // Queues a copy in either direction.
  void CopyAsync(void* to, const void* from, size_t bytes);

  // Frees the scratch memory and waits for the stream. Throws if any queued work failed.
  void Finish();

 private:
  bool dirty_scratch_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> solver_params_;
  std::vector<void*> scratch_;
  std::vector<std::vector<std::byte>> host_scratch_;
};

}  // namespace linalgd::cuda
