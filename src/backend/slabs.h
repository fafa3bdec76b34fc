// Device memory that other processes can map, and that lasts as long as anyone holds its
// descriptor. The methods throw BackendError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/descriptor.h"

namespace linalgd {

// Read-only at first. The device must not be using it when its access changes, or when it ends.
class SlabMapping {
 public:
  virtual ~SlabMapping() = default;

  virtual std::byte* data() const = 0;
  virtual void SetWritable(bool writable) = 0;
};

// Thread-safe. Sizes are multiples of 2 MiB.
class SlabDriver {
 public:
  virtual ~SlabDriver() = default;

  virtual Descriptor Make(int64_t bytes) = 0;
  // The descriptor may be a client's, and so anything. That is no fault of the device.
  virtual std::unique_ptr<SlabMapping> Map(int descriptor, int64_t bytes) = 0;
};

// For the device of the backend that this thread has just made. Null if it has no such memory.
std::unique_ptr<SlabDriver> MakeSlabDriver();

}  // namespace linalgd
