// The one place that says what a failure of CUDA, cuBLAS or cuSOLVER means.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include <string>

#include "backend/backend.h"

namespace linalgd::cuda {

struct Symptoms {
  // What the failed call returned, or what a library left behind in the runtime.
  cudaError_t first = cudaSuccess;
  // What a synchronize returns after the error has been cleared. Only a sticky error comes back.
  cudaError_t lasting = cudaSuccess;
  // A library said that it could not allocate.
  bool allocation_failed = false;
};

BackendError Classify(const Symptoms& symptoms, const std::string& message);

// On failure these wait for the device, and throw a BackendError that names `call`.
void Check(cudaError_t status, const char* call);
void Check(cublasStatus_t status, const char* call);
void Check(cusolverStatus_t status, const char* call);

// What an operator can do about an error at start-up; empty if nothing is known.
std::string Cure(cudaError_t error);

// "13.0" for 13000.
std::string FormatCudaVersion(int version);

}  // namespace linalgd::cuda
