// Sizes and times as people write them. These throw std::invalid_argument.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace linalgd {

// "4096", "512MiB", "1.5GB", "2Gi".
int64_t ParseSize(const std::string& text);

// "500ms", "2s", "5m", "1h"; a bare number is seconds.
Duration ParseDuration(const std::string& text);

}  // namespace linalgd
