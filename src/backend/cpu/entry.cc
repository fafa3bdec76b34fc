// For the programs whose own backend is the CPU's.
#include "backend/backend.h"
#include "backend/cpu/lapack.h"
#include "backend/slabs.h"

namespace linalgd {

std::unique_ptr<Backend> MakeBackend(const BackendOptions& options) {
  return MakeCpuBackend(options);
}

std::unique_ptr<SlabDriver> MakeSlabDriver() { return nullptr; }

std::string ListDevices() { return Cat("libraries\t", cpu::LapackVersion(), '\n'); }

}  // namespace linalgd
