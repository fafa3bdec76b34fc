#pragma once

#include <malloc.h>

namespace linalgd {

// By default glibc hands large freed blocks straight back to the kernel, and a program that moves
// bulk data then spends much of its time on page faults. Call it before any thread starts.
inline void KeepFreedMemory() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Each heap keeps that much, and there would be eight for each core.
  mallopt(M_ARENA_MAX, 8);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace linalgd
