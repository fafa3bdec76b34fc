#include "backend/cuda/classify.h"

#include "base/text.h"

namespace linalgd::cuda {
namespace {

bool BlamesHardware(cudaError_t error) {
  return error == cudaErrorECCUncorrectable || error == cudaErrorNvlinkUncorrectable ||
         error == cudaErrorContained;
}

// NVIDIA does not call these sticky, but no context that has given one deserves more work.
bool RuinsContext(cudaError_t error) {
  return error == cudaErrorUnknown || error == cudaErrorContextIsDestroyed ||
         error == cudaErrorMpsRpcFailure;
}

Fault FaultOf(cudaError_t error) {
  switch (error) {
    case cudaErrorIllegalAddress:
      return Fault::kIllegalAddress;
    case cudaErrorIllegalInstruction:
      return Fault::kIllegalInstruction;
    case cudaErrorAssert:
      return Fault::kAssert;
    default:
      return Fault::kDeviceFault;
  }
}

std::string Describe(cudaError_t error) {
  return Cat(cudaGetErrorName(error), " (", cudaGetErrorString(error), ')');
}

// Work is asynchronous, so the call that reports an error need not be its cause, and a library's
// status cannot tell a sticky error from another. Only a second synchronize can.
[[noreturn]] void Examine(Symptoms symptoms, std::string message) {
  const cudaError_t pending = cudaDeviceSynchronize();
  const cudaError_t last = cudaGetLastError();
  if (symptoms.first == cudaSuccess) symptoms.first = pending != cudaSuccess ? pending : last;
  symptoms.lasting = cudaDeviceSynchronize();
  const cudaError_t cause = symptoms.lasting != cudaSuccess ? symptoms.lasting : symptoms.first;
  if (cause != cudaSuccess) message += ": " + Describe(cause);
  if (const std::string cure = Cure(cause); !cure.empty()) message += ". " + cure;
  throw Classify(symptoms, message);
}

}  // namespace

BackendError Classify(const Symptoms& symptoms, const std::string& message) {
  if (BlamesHardware(symptoms.first) || BlamesHardware(symptoms.lasting)) {
    return {Trouble::kBadHardware, message, Fault::kHardware};
  }
  if (symptoms.lasting != cudaSuccess || RuinsContext(symptoms.first)) {
    return {Trouble::kLostContext, message, FaultOf(symptoms.lasting)};
  }
  const bool no_memory = symptoms.allocation_failed || symptoms.first == cudaErrorMemoryAllocation;
  return {no_memory ? Trouble::kOutOfMemory : Trouble::kBadCall, message};
}

void Check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) Examine({.first = status}, Cat(call, " failed"));
}

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Examine({.allocation_failed = status == CUBLAS_STATUS_ALLOC_FAILED},
          Cat(call, " failed with ", cublasGetStatusName(status)));
}

void Check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  Examine({.allocation_failed = status == CUSOLVER_STATUS_ALLOC_FAILED},
          Cat(call, " failed with cuSOLVER status ", static_cast<int>(status)));
}

std::string Cure(cudaError_t error) {
  switch (error) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidKernelImage:
      return "This build has no kernels for the card: build with its compute capability in "
             "LINALGD_CUDA_ARCHITECTURES (7.5 or later)";
    case cudaErrorInvalidPtx:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return "The driver cannot compile this build's PTX: upgrade the driver, or build with the "
             "card's compute capability in LINALGD_CUDA_ARCHITECTURES";
    case cudaErrorStubLibrary:
      return "The libcuda.so.1 that was found is the toolkit's stub: take its folder out of "
             "LD_LIBRARY_PATH";
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return "The driver's library and its kernel module differ: reboot after a driver upgrade, "
             "and remove any cuda-compat package";
    case cudaErrorNoDevice:
      return "No GPU is visible: check nvidia-smi and CUDA_VISIBLE_DEVICES, and that the "
             "container was given one";
    case cudaErrorDevicesUnavailable:
      return "The GPU allows one process, and has one: stop that, or use --no-standby";
    case cudaErrorSystemNotReady:
      return "Start the fabric manager (nvidia-fabricmanager)";
    default:
      return "";
  }
}

std::string FormatCudaVersion(int version) { return Cat(version / 1000, '.', version % 1000 / 10); }

}  // namespace linalgd::cuda
