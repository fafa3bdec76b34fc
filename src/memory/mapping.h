#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/descriptor.h"

namespace linalgd {

// Owns a range of mapped memory.
class Mapping {
 public:
  // With a `file` of -1 the memory is private.
  Mapping(int file, int64_t size, bool writable) {
    void* start = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0),
                       file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    if (start == MAP_FAILED) CheckSystem(-1, "mmap");
    bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(size)};
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(bytes_.data(), bytes_.size()); }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace linalgd
