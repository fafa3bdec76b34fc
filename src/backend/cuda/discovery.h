// Finds the driver and the GPUs, without making a context.
#pragma once

#include <driver_types.h>

#include <array>
#include <string>
#include <vector>

namespace linalgd::cuda {

struct Gpu {
  int index = 0;
  std::string uuid;
  std::string model;
  bool exclusive = false;  // It allows one process at a time.
};

// Why a driver cannot serve this runtime, and the cure; empty if it can. The versions are as CUDA
// gives them, with 0 for no driver.
std::string DriverComplaint(int driver, int runtime);

// Throws std::runtime_error with the cause and the cure if there is no GPU to use.
std::vector<Gpu> FindGpus();

// 0 for an attribute that the driver does not know, which leaves its feature off.
int Attribute(cudaDeviceAttr attribute, int device);

std::string DriverVersion();
std::string RuntimeVersion();
std::string LibraryVersions();

using Version = std::array<int, 3>;
Version SolverVersion();

}  // namespace linalgd::cuda
