#pragma once

#include "server/config.h"

namespace linalgd {

// Serves until SIGTERM or SIGINT, then drains. It must be called before any thread is started.
// Returns false if it stopped by itself, for --exit-after-outage. Throws std::invalid_argument for
// a bad flag, and std::runtime_error if it cannot start.
bool Serve(Config config);

}  // namespace linalgd
