#include "backend/cuda/context.h"

#include <algorithm>
#include <exception>
#include <span>
#include <utility>

#include "backend/blas_types.h"
#include "backend/cuda/classify.h"
#include "backend/cuda/discovery.h"
#include "base/text.h"

namespace linalgd::cuda {
namespace {

// More would overlap little more, and each may come to hold library handles.
constexpr int64_t kMostStreams = 3;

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

std::shared_ptr<CUstream_st> NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return {stream, cudaStreamDestroy};
}

void* AllocateOnDevice(size_t bytes, CUstream_st* stream, bool pooled) {
  void* memory = nullptr;
  if (pooled) {
    Check(cudaMallocAsync(&memory, bytes, stream), "cudaMallocAsync");
  } else {
    Check(cudaMalloc(&memory, bytes), "cudaMalloc");
  }
  return memory;
}

Context::Context(const BackendOptions& options) : options_(options), streams_{{NewStream()}} {
  void* doubt = nullptr;
  Check(cudaHostAlloc(&doubt, sizeof(int32_t), cudaHostAllocMapped), "cudaHostAlloc");
  doubt_.reset(new (doubt) int32_t(0), cudaFreeHost);
  int device = 0;
  int most = 0;
  Check(cudaGetDevice(&device), "cudaGetDevice");
  Check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "cudaDeviceGetAttribute");
  shared_bytes_ = options.most_shared_bytes > 0 ? std::min(most, options.most_shared_bytes) : most;
  is_hopper_ = Attribute(cudaDevAttrComputeCapabilityMajor, device) == 9;
  pooled_ = Attribute(cudaDevAttrMemoryPoolsSupported, device) != 0;
}

void Context::Launch(const void* kernel, Grid grid, void** arguments) {
  // Always the most, since lanes share this setting.
  if (grid.shared_bytes > kSharedBytesOfEveryCard) {
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               Narrow(shared_bytes_)),
          "cudaFuncSetAttribute");
  }
  Check(cudaLaunchKernel(kernel, Narrow(grid.blocks), grid.threads, arguments, grid.shared_bytes,
                         stream()),
        "a kernel launch");
}

void Context::SideBySide(int64_t count, const std::function<void(int64_t)>& queue) {
  const auto used = static_cast<size_t>(std::clamp<int64_t>(count, 1, kMostStreams));
  while (streams_.size() < used) streams_.push_back({NewStream()});
  const std::span others = std::span(streams_).subspan(1, used - 1);
  for (const Stream& other : others) Follow(other, streams_[0]);
  std::exception_ptr failure;
  try {
    for (int64_t k = 0; k < count; ++k) {
      current_ = k % used;
      queue(k);
    }
  } catch (...) {
    failure = std::current_exception();
  }
  current_ = 0;
  for (const Stream& other : others) Follow(streams_[0], other);
  if (failure) std::rethrow_exception(failure);
}

// A wait is for what the event stood for at the time, so one event serves all.
void Context::Follow(const Stream& later, const Stream& earlier) {
  if (!event_) {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
    event_.reset(event, cudaEventDestroy);
  }
  Check(cudaEventRecord(event_.get(), earlier.handle.get()), "cudaEventRecord");
  Check(cudaStreamWaitEvent(later.handle.get(), event_.get()), "cudaStreamWaitEvent");
}

cublasHandle_t Context::blas() {
  used_library = true;
  std::shared_ptr<cublasContext>& own = streams_[current_].blas;
  if (!own) {
    std::shared_ptr<cublasContext> handle(CreateHandle(cublasCreate, "cublasCreate"),
                                          cublasDestroy);
    Check(cublasSetStream(handle.get(), stream()), "cublasSetStream");
    // The default mode uses tensor cores only where they lose no precision: no TF32.
    Check(cublasSetMathMode(handle.get(), CUBLAS_DEFAULT_MATH), "cublasSetMathMode");
    own = std::move(handle);
  }
  return own.get();
}

cusolverDnHandle_t Context::solver() {
  used_library = true;
  std::shared_ptr<cusolverDnContext>& own = streams_[current_].solver;
  if (!own) {
    std::shared_ptr<cusolverDnContext> handle(CreateHandle(cusolverDnCreate, "cusolverDnCreate"),
                                              cusolverDnDestroy);
    Check(cusolverDnSetStream(handle.get(), stream()), "cusolverDnSetStream");
    own = std::move(handle);
  }
  return own.get();
}

cusolverDnParams_t Context::solver_params() {
  if (!solver_params_) {
    solver_params_.reset(CreateHandle(cusolverDnCreateParams, "cusolverDnCreateParams"),
                         cusolverDnDestroyParams);
  }
  return solver_params_.get();
}

std::byte* Context::Allocate(int64_t bytes) {
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* memory = AllocateOnDevice(size, stream(), pooled_);
  scratch_.push_back(memory);
  if (options_.dirty_scratch)
    Check(cudaMemsetAsync(memory, 0xff, size, stream()), "cudaMemsetAsync");
  return static_cast<std::byte*>(memory);
}

std::byte* Context::AllocateOnHost(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  return host_scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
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
  Synchronize();
}

void Context::Synchronize() { Check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize"); }

void Context::Finish() {
  if (!pooled_) Synchronize();  // cudaFree() need not wait for the work that uses the memory.
  for (void* memory : std::exchange(scratch_, {})) {
    Check(pooled_ ? cudaFreeAsync(memory, stream()) : cudaFree(memory), "freeing device memory");
  }
  Synchronize();
  host_scratch_.clear();
}

}  // namespace linalgd::cuda
