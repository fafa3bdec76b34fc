#pragma once

#include <sys/random.h>

#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace linalgd {

// Bytes that cannot be guessed.
inline std::string NewSecret() {
  std::string secret(16, '\0');
  CheckSystem(getrandom(secret.data(), secret.size(), 0), "getrandom");
  return secret;
}

// Its time depends on the length of `offered` alone, so it gives away nothing of `secret`.
inline bool SameSecret(std::string_view offered, std::string_view secret) {
  size_t difference = offered.size() ^ secret.size();
  for (size_t k = 0; k < offered.size(); ++k) {
    difference |= static_cast<unsigned char>(offered[k] ^ secret[k % secret.size()]);
  }
  return difference == 0;
}

}  // namespace linalgd
