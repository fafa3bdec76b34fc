#pragma once

#include <cstdint>

#include "backend/backend.h"

namespace linalgd {

enum class Thoroughness : uint8_t { kLight, kFull };

// Runs problems with known answers through our kernels, the BLAS and the solver library. Throws
// BackendError: the backend's own, or one with Fault::kSelfTest for a wrong answer.
void SelfTest(Lane& lane, Thoroughness thoroughness);

}  // namespace linalgd
