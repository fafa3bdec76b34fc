#pragma once

#include <cstddef>
#include <vector>

#include "memory/layout.h"

namespace linalgd {

// Bytes that go between a value's own place and another, such as a client's buffer.
struct Copy {
  size_t value = 0;
  Placement buffer;
};

// What a call uses that exists already.
struct Borrowed {
  std::vector<Placement> places;  // For each value. Those that are still to come are empty.
  std::vector<Copy> copies_in;
  std::vector<Copy> copies_out;
  int64_t buffer_bytes = 0;  // Of the whole of its buffers on the host.
};

}  // namespace linalgd
