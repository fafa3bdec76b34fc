#pragma once

#include <openssl/sha.h>

#include <string>
#include <string_view>

namespace linalgd {

inline std::string DigestOf(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

}  // namespace linalgd
