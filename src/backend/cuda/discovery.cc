#include "backend/cuda/discovery.h"

#include <iomanip>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "backend/cuda/classify.h"
#include "backend/cuda/driver.h"
#include "base/text.h"

namespace linalgd::cuda {
namespace {

int DriverNumber() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

// As nvidia-smi prints it.
std::string FormatUuid(const char* kind, const cudaUUID_t& uuid) {
  std::ostringstream text;
  text << kind << std::hex << std::setfill('0');
  for (int byte = 0; byte < 16; ++byte) {
    if (byte == 0 || byte == 4 || byte == 6 || byte == 8 || byte == 10) text << '-';
    text << std::setw(2) << static_cast<int>(static_cast<unsigned char>(uuid.bytes[byte]));
  }
  return text.str();
}

// Only the driver's own call is documented to give a slice's UUID, and not its card's.
std::optional<cudaUUID_t> UuidOfSlice(int index) {
  auto* get_device = DriverFunction<decltype(cuDeviceGet)>("cuDeviceGet");
  auto* get_uuid = DriverFunction<decltype(cuDeviceGetUuid)>("cuDeviceGetUuid");
  CUdevice device = 0;
  CUuuid uuid{};
  const bool found = get_device != nullptr && get_uuid != nullptr &&
                     get_device(&device, index) == CUDA_SUCCESS &&
                     get_uuid(&uuid, device) == CUDA_SUCCESS;
  return found ? std::optional(uuid) : std::nullopt;
}

// A slice's model is as in "NVIDIA A100 80GB PCIe MIG 1g.10gb".
std::string UuidOf(int index, const cudaDeviceProp& properties) {
  const bool is_slice = std::string_view(properties.name).find(" MIG ") != std::string_view::npos;
  const std::optional<cudaUUID_t> slice = is_slice ? UuidOfSlice(index) : std::nullopt;
  return slice ? FormatUuid("MIG", *slice) : FormatUuid("GPU", properties.uuid);
}

template <class GetProperty>
Version VersionOf(GetProperty get) {
  Version version{};
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    get(part, &version.at(part));
  }
  return version;
}

}  // namespace

std::string DriverComplaint(int driver, int runtime) {
  const std::string needed = Cat("one that supports CUDA ", runtime / 1000, " (580 or later)");
  if (driver == 0) {
    return Cat("no NVIDIA driver was found (libcuda.so.1). Install ", needed,
               "; in a container, ask for a GPU and use the NVIDIA runtime");
  }
  // Within a major version, an older driver runs a newer runtime's machine code.
  if (driver / 1000 < runtime / 1000) {
    return Cat("the NVIDIA driver supports CUDA ", FormatCudaVersion(driver),
               ", but this build uses CUDA ", FormatCudaVersion(runtime), ". Upgrade to ", needed);
  }
  return "";
}

std::vector<Gpu> FindGpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    std::string cure = Cure(status);
    const std::string complaint = DriverComplaint(DriverNumber(), CUDART_VERSION);
    if (cure.empty() && !complaint.empty()) throw std::runtime_error(complaint);
    if (cure.empty()) cure = "See whether nvidia-smi works, and the kernel's log for Xid errors";
    throw std::runtime_error(Cat("CUDA did not start: ", cudaGetErrorName(status), ". ", cure));
  }
  std::vector<Gpu> gpus;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    if (cudaGetDeviceProperties(&properties, index) == cudaSuccess) {
      gpus.push_back({index, UuidOf(index, properties), properties.name,
                      Attribute(cudaDevAttrComputeMode, index) == cudaComputeModeExclusiveProcess});
    } else {
      // It is listed all the same, so that its worker reports why and the others serve.
      gpus.push_back({index, Cat("GPU-unknown-", index), "unknown"});
    }
  }
  return gpus;
}

int Attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  if (cudaDeviceGetAttribute(&value, attribute, device) == cudaSuccess) return value;
  cudaGetLastError();
  return 0;
}

std::string DriverVersion() { return FormatCudaVersion(DriverNumber()); }

std::string RuntimeVersion() {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return FormatCudaVersion(version);
}

Version SolverVersion() { return VersionOf(cusolverGetProperty); }

std::string LibraryVersions() {
  return Cat("cuBLAS ", Join(VersionOf(cublasGetProperty), "."), ", cuSOLVER ",
             Join(SolverVersion(), "."));
}

}  // namespace linalgd::cuda
