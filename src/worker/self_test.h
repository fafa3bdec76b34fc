#pragma once

#include <cstdint>

#include "backend/backend.h"

namespace linalgd {

enum class Thoroughness : uint8_t { kLight, kFull };

// Runs problems with known answers through our kernels, the BLAS and the solver library. Throws
// BackendError: the backend's own, or one with Fault::kSelfTest for a wrong answer.
void SelfTest(Lane& lane, Thoroughness thoroughness, bool corrupt = false);

// Tests the path that a problem takes, with its shapes and its batch, on matrices that no sound
// method gets wrong. The checks judge the answers. `mix` is as in Buffers.
bool PassesOnEasyMatrices(Lane& lane, Problem problem, Attempt attempt, const Mix* mix = nullptr);

}  // namespace linalgd
