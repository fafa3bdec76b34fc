// What this process may use of the machine, given its control group.
#pragma once

#include <cstdint>

namespace linalgd {

int64_t UsableMemory();
int UsableCores();

}  // namespace linalgd
