#pragma once

#include <string>

namespace linalgd::cuda {

// Of the GPU that this process emulates.
inline std::string& EmulatedUuid() {
  static std::string uuid;
  return uuid;
}

}  // namespace linalgd::cuda
