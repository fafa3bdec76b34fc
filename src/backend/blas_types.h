// What the routines and a backend's library wrappers agree on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backend/backend.h"
#include "base/text.h"
#include "core/options.h"

namespace linalgd {

// How a triangular matrix enters a solve: op(a) x = b, or x op(a) = b on the right.
struct Triangle {
  bool upper = false;
  Transpose trans = Transpose::kNo;
  bool unit = false;
  bool right = false;
};

// What is done with the Q of a QR factorization.
enum class Apply : uint8_t {
  kQ,
  kAdjoint,
  kQToIdentity,  // As kQ where c is the leading columns of the identity, in half the time.
};

// For a library that counts in 32 bits.
inline int Narrow(int64_t size) {
  if (size > std::numeric_limits<int>::max()) {
    throw BackendError(Trouble::kBadCall,
                       Cat("the size ", size, " passes a library's 32-bit limit"));
  }
  return static_cast<int>(size);
}

// Cuts `count` things at a library's limit, and calls `visit(first, length)` for each run.
template <class Visit>
void InChunks(int64_t count, int64_t limit, Visit visit) {
  for (int64_t first = 0; first < count; first += limit) {
    visit(first, std::min(limit, count - first));
  }
}

}  // namespace linalgd
