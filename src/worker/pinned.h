#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "backend/backend.h"
#include "memory/mapping.h"

namespace linalgd {

// Host memory that is pinned when a lane first needs it.
class PinnedMemory {
 public:
  // With a `file` of -1 the memory is private.
  PinnedMemory(Backend& backend, int file, int64_t size, bool read_only)
      : backend_(backend),
        read_only_(read_only && backend.pins_read_only()),
        mapping_(file, size, !read_only_) {}
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;
  ~PinnedMemory() {
    if (pinned_) backend_.Unpin(bytes().data());
  }

  std::span<std::byte> bytes() const { return mapping_.bytes(); }

  // Returns whether the backend took it. Thread-safe.
  bool Pin() {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(tried_, true)) pinned_ = backend_.Pin(bytes(), read_only_);
    return pinned_;
  }

 private:
  Backend& backend_;
  const bool read_only_;
  const Mapping mapping_;
  std::mutex mutex_;
  bool tried_ = false;
  bool pinned_ = false;
};

}  // namespace linalgd
