#pragma once

#include <malloc.h>

#include <cstdint>

namespace linalgd {

// By default glibc hands large freed blocks straight back to the kernel, and a program that moves
// bulk data then spends much of its time on page faults. Call it before any thread starts.
inline void KeepFreedMemory() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  // Else each large allocation first merges all the small blocks that were freed.
  mallopt(M_MXFAST, 0);
  // Each heap keeps that much. Fewer heaps than this make threads queue for them.
  mallopt(M_ARENA_MAX, 32);
  // NOLINTEND(concurrency-mt-unsafe)
}

// Right below 4 GiB, since the call that counts in 64 bits needs glibc 2.33. It visits every heap.
inline int64_t HeapBytesInUse() {
  const struct mallinfo heap = mallinfo();  // NOLINT(concurrency-mt-unsafe): it locks each heap.
  return int64_t{static_cast<unsigned>(heap.uordblks)} + static_cast<unsigned>(heap.hblkhd);
}

}  // namespace linalgd
