#include "backend/cuda/context.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace linalgd::cuda {
namespace {

// On a sound device, a handle fails for want of memory, whatever status the library gives.
template <class Handle, class Result>
Handle CreateHandle(Result (*create)(Handle*), const char* call) {
  Handle handle = nullptr;
  try {
    Check(create(&handle), call);
  } catch (const BackendError& error) {
    if (error.fatal()) throw;
    throw BackendError(Trouble::kOutOfMemory,
                       Cat(error.what(),
                           ". Free some device memory (nvidia-smi lists its users), "
                           "and see that the libraries are those of CUDA ",
                           FormatCudaVersion(CUDART_VERSION)));
  }
  return handle;
}

}  // namespace

Context::Context(bool dirty_scratch) : dirty_scratch_(dirty_scratch) {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  stream_.reset(stream);
}

cublasHandle_t Context::blas() {
  if (!blas_) {
    decltype(blas_) handle(CreateHandle(cublasCreate, "cublasCreate"));
    Check(cublasSetStream(handle.get(), stream()), "cublasSetStream");
    // The default mode uses tensor cores only where they lose no precision: no TF32.
    Check(cublasSetMathMode(handle.get(), CUBLAS_DEFAULT_MATH), "cublasSetMathMode");
    blas_ = std::move(handle);
  }
  return blas_.get();
}

cusolverDnHandle_t Context::solver() {
  if (!solver_) {
    decltype(solver_) handle(CreateHandle(cusolverDnCreate, "cusolverDnCreate"));
    Check(cusolverDnSetStream(handle.get(), stream()), "cusolverDnSetStream");
    solver_ = std::move(handle);
  }
  return solver_.get();
}

cusolverDnParams_t Context::solver_params() {
  if (!solver_params_) {
    solver_params_.reset(CreateHandle(cusolverDnCreateParams, "cusolverDnCreateParams"));
  }
  return solver_params_.get();
}

std::byte* Context::Allocate(int64_t bytes) {
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* memory = nullptr;
  Check(cudaMallocAsync(&memory, size, stream()), "cudaMallocAsync");
  scratch_.push_back(memory);
  if (dirty_scratch_) Check(cudaMemsetAsync(memory, 0xff, size, stream()), "cudaMemsetAsync");
  return static_cast<std::byte*>(memory);
}

std::byte* Context::AllocateOnHost(size_t bytes) {
  return host_scratch_.emplace_back(std::max<size_t>(bytes, 1)).data();
}

void Context::CopyAsync(void* to, const void* from, size_t bytes) {
  if (bytes > 0) Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "cudaMemcpy");
}

void Context::Upload(void* device, const void* host, size_t bytes) {
  std::byte* lasting = AllocateOnHost(bytes);
  std::copy_n(static_cast<const std::byte*>(host), bytes, lasting);
  CopyAsync(device, lasting, bytes);
}

void Context::Download(void* host, const void* device, size_t bytes) {
  CopyAsync(host, device, bytes);
  Check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
}

void Context::Finish() {
  for (void* memory : std::exchange(scratch_, {})) {
    Check(cudaFreeAsync(memory, stream()), "cudaFreeAsync");
  }
  Check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
  host_scratch_.clear();
}

}  // namespace linalgd::cuda
