#pragma once

#include <atomic>
#include <cstdint>

namespace linalgd {

// Never 0, and never the same twice in one process. Thread-safe.
inline uint64_t NewId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace linalgd
