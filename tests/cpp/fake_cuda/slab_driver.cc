// The pretend driver's shareable memory. It has no bytes, and its descriptors are of /dev/zero.
#include <cuda.h>
#include <fcntl.h>

#include <map>

#include "tests/cpp/fake_cuda/machine.h"

namespace linalgd::test {
namespace {

using Handle = CUmemGenericAllocationHandle;

CUresult CountResources(int change) {
  Machine().slab_resources += change;
  return CUDA_SUCCESS;
}

template <class Function>
void* As(Function* function) {
  return reinterpret_cast<void*>(function);
}

CUresult GetAttribute(int* value, CUdevice_attribute /*attribute*/, CUdevice /*device*/) {
  *value = Machine().has_slabs ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult GetGranularity(size_t* page, const CUmemAllocationProp* /*properties*/,
                        CUmemAllocationGranularity_flags /*which*/) {
  *page = size_t{2} << 20;
  return CUDA_SUCCESS;
}

CUresult Create(Handle* handle, size_t bytes, const CUmemAllocationProp* /*properties*/,
                unsigned long long /*flags*/) {
  if (bytes > 4 * kFakeDeviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = 1;
  return CountResources(1);
}

CUresult Export(void* descriptor, Handle /*handle*/, CUmemAllocationHandleType /*type*/,
                unsigned long long /*flags*/) {
  if (!Machine().exports_slabs) return CUDA_ERROR_OPERATING_SYSTEM;
  *static_cast<int*>(descriptor) = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  return CUDA_SUCCESS;
}

CUresult Import(Handle* handle, void* descriptor, CUmemAllocationHandleType /*type*/) {
  if (reinterpret_cast<intptr_t>(descriptor) < 0) return CUDA_ERROR_UNKNOWN;
  *handle = 1;
  return CountResources(1);
}

CUresult GetProperties(CUmemAllocationProp* properties, Handle /*handle*/) {
  properties->location = {CU_MEM_LOCATION_TYPE_DEVICE, Machine().slab_device};
  return CUDA_SUCCESS;
}

CUresult ReserveAddress(CUdeviceptr* address, size_t /*bytes*/, size_t /*alignment*/,
                        CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
  *address = 1 << 20;
  return CountResources(1);
}

CUresult Map(CUdeviceptr /*address*/, size_t bytes, size_t /*offset*/, Handle /*handle*/,
             unsigned long long /*flags*/) {
  return bytes > 4 * kFakeDeviceBytes ? CUDA_ERROR_INVALID_VALUE : CountResources(1);
}

CUresult SetAccess(CUdeviceptr /*address*/, size_t /*bytes*/, const CUmemAccessDesc* access,
                   size_t /*count*/) {
  Machine().slab_writable = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return CUDA_SUCCESS;
}

CUresult ReleaseHandle(Handle /*handle*/) { return CountResources(-1); }
CUresult ReleaseRange(CUdeviceptr /*address*/, size_t /*bytes*/) { return CountResources(-1); }

}  // namespace

void* SlabFunction(std::string_view name) {
  static const std::map<std::string_view, void*> kFunctions = {
      {"cuDeviceGetAttribute", As<decltype(cuDeviceGetAttribute)>(GetAttribute)},
      {"cuMemGetAllocationGranularity",
       As<decltype(cuMemGetAllocationGranularity)>(GetGranularity)},
      {"cuMemCreate", As<decltype(cuMemCreate)>(Create)},
      {"cuMemExportToShareableHandle", As<decltype(cuMemExportToShareableHandle)>(Export)},
      {"cuMemImportFromShareableHandle", As<decltype(cuMemImportFromShareableHandle)>(Import)},
      {"cuMemGetAllocationPropertiesFromHandle",
       As<decltype(cuMemGetAllocationPropertiesFromHandle)>(GetProperties)},
      {"cuMemAddressReserve", As<decltype(cuMemAddressReserve)>(ReserveAddress)},
      {"cuMemMap", As<decltype(cuMemMap)>(Map)},
      {"cuMemSetAccess", As<decltype(cuMemSetAccess)>(SetAccess)},
      {"cuMemRelease", As<decltype(cuMemRelease)>(ReleaseHandle)},
      {"cuMemUnmap", As<decltype(cuMemUnmap)>(ReleaseRange)},
      {"cuMemAddressFree", As<decltype(cuMemAddressFree)>(ReleaseRange)}};
  const auto found = kFunctions.find(name);
  return found == kFunctions.end() ? nullptr : found->second;
}

}  // namespace linalgd::test
