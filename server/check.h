#pragma once

#include "server/config.h"

namespace linalgd {

// linalgd --check: starts each worker once and prints what it finds. Returns whether every device
// that --devices asks for is usable. Throws as ChooseDevices() does.
bool CheckDevices(const Config& config);

}  // namespace linalgd
