#pragma once

#include <cstdint>

#include "backend/scalar.h"

namespace linalgd::checks {

// Bits that look random, and are the same on every device.
LINALGD_HD inline uint32_t Scramble(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

inline uint32_t Scramble(uint64_t x) {
  return Scramble(static_cast<uint32_t>(x) + Scramble(static_cast<uint32_t>(x >> 32) + 1));
}

}  // namespace linalgd::checks
