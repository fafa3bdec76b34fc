#include "backend/slabs.h"

#include "backend/cuda/classify.h"
#include "backend/cuda/driver.h"
#include "base/text.h"

namespace linalgd {
namespace cuda {
namespace {

constexpr size_t kSlabPage = size_t{2} << 20;
constexpr CUmemAllocationHandleType kByDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// A bad descriptor may give any code, even one that the runtime reserves for a ruined context. So
// only the device's own state decides whether an error is fatal.
void CheckDriver(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  Check(result == CUDA_ERROR_OUT_OF_MEMORY ? cudaErrorMemoryAllocation : cudaErrorInvalidValue,
        Cat(call, " (code ", static_cast<int>(result), ')').c_str());
}

// The first finds a function of the driver, once. The second calls it, and checks the result.
#define LINALGD_DRIVER(name)                                           \
  [] {                                                                 \
    static auto* const kFound = DriverFunction<decltype(name)>(#name); \
    return kFound;                                                     \
  }()
#define LINALGD_CHECK_DRIVER(name, ...) CheckDriver(LINALGD_DRIVER(name)(__VA_ARGS__), #name)

// The memory lasts while it is mapped or exported, so its handle need not.
struct Allocation {
  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    if (handle != 0) LINALGD_DRIVER(cuMemRelease)(handle);
  }

  CUmemGenericAllocationHandle handle = 0;
};

CUmemLocation LocationOf(int device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

CUmemAllocationProp SlabProperties(int device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
          .requestedHandleTypes = kByDescriptor,
          .location = LocationOf(device)};
}

class CudaSlabMapping final : public SlabMapping {
 public:
  CudaSlabMapping(int device, size_t bytes) : device_(device), bytes_(bytes) {
    LINALGD_CHECK_DRIVER(cuMemAddressReserve, &address_, bytes, 0, 0, 0);
  }
  CudaSlabMapping(const CudaSlabMapping&) = delete;
  CudaSlabMapping& operator=(const CudaSlabMapping&) = delete;
  ~CudaSlabMapping() override {
    cudaSetDevice(device_);
    if (mapped_) LINALGD_DRIVER(cuMemUnmap)(address_, bytes_);
    LINALGD_DRIVER(cuMemAddressFree)(address_, bytes_);
  }

  void Map(const Allocation& allocation) {
    LINALGD_CHECK_DRIVER(cuMemMap, address_, bytes_, 0, allocation.handle, 0);
    mapped_ = true;
    SetWritable(false);
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
  std::byte* data() const override { return reinterpret_cast<std::byte*>(address_); }

  void SetWritable(bool writable) override {
    Check(cudaSetDevice(device_), "cudaSetDevice");
    const CUmemAccessDesc access{LocationOf(device_), writable ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                               : CU_MEM_ACCESS_FLAGS_PROT_READ};
    LINALGD_CHECK_DRIVER(cuMemSetAccess, address_, bytes_, &access, 1);
  }

 private:
  const int device_;
  const size_t bytes_;
  CUdeviceptr address_ = 0;
  bool mapped_ = false;
};

class CudaSlabDriver : public SlabDriver {
 public:
  explicit CudaSlabDriver(int device) : device_(device) {}

  Descriptor Make(int64_t bytes) override {
    Check(cudaSetDevice(device_), "cudaSetDevice");
    const CUmemAllocationProp properties = SlabProperties(device_);
    Allocation made;
    LINALGD_CHECK_DRIVER(cuMemCreate, &made.handle, bytes, &properties, 0);
    int descriptor = -1;
    LINALGD_CHECK_DRIVER(cuMemExportToShareableHandle, &descriptor, made.handle, kByDescriptor, 0);
    return Descriptor(descriptor);
  }

  std::unique_ptr<SlabMapping> Map(int descriptor, int64_t bytes) override {
    Check(cudaSetDevice(device_), "cudaSetDevice");
    Allocation imported;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the driver takes a descriptor.
    void* shared = reinterpret_cast<void*>(intptr_t{descriptor});
    LINALGD_CHECK_DRIVER(cuMemImportFromShareableHandle, &imported.handle, shared, kByDescriptor);
    CUmemAllocationProp found{};
    LINALGD_CHECK_DRIVER(cuMemGetAllocationPropertiesFromHandle, &found, imported.handle);
    if (found.location.type != CU_MEM_LOCATION_TYPE_DEVICE || found.location.id != device_) {
      throw BackendError(Trouble::kBadCall, "the memory is not on this GPU");
    }
    auto mapping = std::make_unique<CudaSlabMapping>(device_, bytes);
    mapping->Map(imported);
    return mapping;
  }

 private:
  const int device_;
};

// Virtual GPUs, and those under WSL, may lack any of this.
bool HasSlabs(int device) {
  auto* get_attribute = LINALGD_DRIVER(cuDeviceGetAttribute);
  auto* get_granularity = LINALGD_DRIVER(cuMemGetAllocationGranularity);
  if (get_attribute == nullptr || get_granularity == nullptr) return false;
  for (const CUdevice_attribute attribute :
       {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED}) {
    int supported = 0;
    if (get_attribute(&supported, attribute, device) != CUDA_SUCCESS || supported == 0)
      return false;
  }
  const CUmemAllocationProp properties = SlabProperties(device);
  size_t page = 0;
  return get_granularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS &&
         page > 0 && kSlabPage % page == 0;
}

#undef LINALGD_CHECK_DRIVER
#undef LINALGD_DRIVER

}  // namespace
}  // namespace cuda

std::unique_ptr<SlabDriver> MakeSlabDriver() {
  int device = 0;
  cuda::Check(cudaGetDevice(&device), "cudaGetDevice");
  if (!cuda::HasSlabs(device)) return nullptr;
  auto driver = std::make_unique<cuda::CudaSlabDriver>(device);
  // A sandbox may refuse what the card has.
  try {
    const auto mapping = driver->Map(driver->Make(cuda::kSlabPage).get(), cuda::kSlabPage);
    mapping->SetWritable(true);
    mapping->SetWritable(false);
  } catch (const BackendError& error) {
    if (error.fatal()) throw;
    if (error.trouble() != Trouble::kOutOfMemory) return nullptr;
  }
  return driver;
}

}  // namespace linalgd
