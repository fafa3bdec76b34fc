#pragma once

#include <algorithm>
#include <cstdint>

namespace linalgd {

// A pipeline may have thousands of tensors that each pass Fits(). Their sum stops at a size that
// no budget reaches, and of which a few can still be added.
constexpr int64_t SumOfSizes(int64_t so_far, int64_t next) {
  return std::min(so_far + next, int64_t{1} << 61);
}

}  // namespace linalgd
