#include "tests/cpp/fake_cuda/machine.h"

#include <cuda.h>

#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "backend/cuda/classify.h"
#include "backend/cuda/kernels/faults.h"
#include "backend/cuda/paths.h"

using linalgd::test::Machine;

namespace {

std::mutex device_mutex;  // Guards what two lanes can reach at once.

cudaError_t IfPools() { return Machine().has_pools ? cudaSuccess : cudaErrorNotSupported; }

cudaError_t Take(std::set<void*>& taken, void** memory, size_t bytes) {
  if (bytes > linalgd::test::kFakeDeviceBytes) return cudaErrorMemoryAllocation;
  const std::scoped_lock lock(device_mutex);
  *memory = std::malloc(bytes);
  taken.insert(*memory);
  return cudaSuccess;
}

cudaError_t GiveBack(std::set<void*>& taken, void* memory) {
  const std::scoped_lock lock(device_mutex);
  if (taken.erase(memory) == 0) return cudaErrorInvalidValue;
  std::free(memory);
  return cudaSuccess;
}

template <class Handle>
Handle SomeHandle() {
  return reinterpret_cast<Handle>(&Machine());
}

CUresult GetDevice(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

CUresult GetSliceUuid(CUuuid* uuid, CUdevice /*device*/) {
  std::memset(uuid->bytes, 0x22, sizeof(uuid->bytes));
  return CUDA_SUCCESS;
}

}  // namespace

namespace linalgd {

test::FakeMachine& test::Machine() {
  static FakeMachine machine;
  return machine;
}

// In place of the kernels.
Findings cuda::ComputeStep(Context& context, MapChain&, const Problem&, const Mix*,
                           const PerTensor<std::byte*>&, const Attempt&) {
  context.Allocate(64);
  Machine().busy = true;
  return {};
}
void cuda::MapChain::Launch() {}
void cuda::LaunchFault(Context&, Injection) {}

}  // namespace linalgd

// NVIDIA's headers give these their C linkage.

cudaError_t cudaGetDeviceCount(int* count) {
  *count = Machine().visible ? 1 : 0;
  return Machine().visible ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  Machine().model.copy(properties->name, sizeof(properties->name) - 1);
  std::memset(properties->uuid.bytes, 0x11, sizeof(properties->uuid.bytes));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = 0;
  if (attribute == cudaDevAttrMemoryPoolsSupported) *value = Machine().has_pools ? 1 : 0;
  if (attribute == cudaDevAttrComputeMode && Machine().exclusive) {
    *value = cudaComputeModeExclusiveProcess;
  }
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  *function = linalgd::test::SlabFunction(name);
  if (std::string_view(name) == "cuDeviceGet") *function = reinterpret_cast<void*>(GetDevice);
  if (std::string_view(name) == "cuDeviceGetUuid")
    *function = reinterpret_cast<void*>(GetSliceUuid);
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int) {
  if (Machine().has_pools) *pool = SomeHandle<cudaMemPool_t>();
  return IfPools();
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return IfPools(); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return IfPools(); }
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return Machine().has_pools ? Take(Machine().pooled_memory, memory, bytes) : IfPools();
}
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) {
  return GiveBack(Machine().pooled_memory, memory);
}
cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return Take(Machine().plain_memory, memory, bytes);
}
cudaError_t cudaFree(void* memory) {
  Machine().freed_in_use |= Machine().busy;
  return GiveBack(Machine().plain_memory, memory);
}
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = std::malloc(bytes);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const std::scoped_lock lock(device_mutex);
  Machine().busy = false;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }

cudaError_t cudaGetDevice(int*) { return cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = static_cast<cudaStream_t>(std::malloc(1));
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  std::free(stream);
  return cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = SomeHandle<cudaEvent_t>();
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  Machine().follows[event] = Machine().follows[stream];
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  Machine().follows[stream].merge(std::set(Machine().follows[event]));
  return cudaSuccess;
}
cudaError_t cudaHostRegister(void*, size_t, unsigned) { return cudaSuccess; }
cudaError_t cudaHostUnregister(void*) { return cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t*, size_t*) { return cudaSuccess; }
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaMemcpyAsync(void* to, const void*, size_t, cudaMemcpyKind, cudaStream_t stream) {
  const std::scoped_lock lock(device_mutex);
  Machine().follows[stream].insert(to);
  return cudaSuccess;
}
const char* cudaGetErrorName(cudaError_t) { return "an error"; }
const char* cudaGetErrorString(cudaError_t) { return "a fake one"; }

cublasStatus_t cublasGetProperty(libraryPropertyType, int*) { return CUBLAS_STATUS_SUCCESS; }

cusolverStatus_t cusolverGetProperty(libraryPropertyType part, int* value) {
  *value = Machine().solver_version.at(part);
  return CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t*) { return CUSOLVER_STATUS_SUCCESS; }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t) { return CUSOLVER_STATUS_SUCCESS; }
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t*) { return CUSOLVER_STATUS_SUCCESS; }
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t) { return CUSOLVER_STATUS_SUCCESS; }
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t, cudaStream_t) {
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgeev_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                            cusolverEigMode_t, cusolverEigMode_t, int64_t,
                                            cudaDataType, const void*, int64_t, cudaDataType,
                                            const void*, cudaDataType, const void*, int64_t,
                                            cudaDataType, const void*, int64_t, cudaDataType,
                                            size_t*, size_t*) {
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgeev(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                 cusolverEigMode_t, int64_t, cudaDataType, void*, int64_t,
                                 cudaDataType, void*, cudaDataType, void*, int64_t, cudaDataType,
                                 void*, int64_t, cudaDataType, void*, size_t, void*, size_t,
                                 int* info) {
  static std::condition_variable joined;
  static int inside = 0;
  std::unique_lock lock(device_mutex);
  Machine().geev_overlapped |= ++inside > 1;
  joined.notify_all();
  joined.wait_for(lock, Machine().geev_time, [] { return Machine().geev_overlapped; });
  --inside;
  *info = 0;
  return CUSOLVER_STATUS_SUCCESS;
}
