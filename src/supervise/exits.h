// What the end of a process means.
#pragma once

#include <string>

#include "supervise/process_host.h"

namespace linalgd {

// Whether somebody else ended it: an operator, or the kernel when memory ran out.
bool CameFromOutside(const Exit& exit);

// The cause in words, and the cure where one is known.
std::string Describe(const Exit& exit);

}  // namespace linalgd
