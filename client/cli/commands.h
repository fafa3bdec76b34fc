// The commands of linalgctl. Each prints its result and returns the exit status.
#pragma once

#include <string>

#include "linalgd/client.h"

namespace linalgd::cli {

int Status(const Client& client, bool json);

// `kind` is as on the command line, such as "illegal-address".
int Fault(const Client& client, const std::string& kind, bool once, bool json);

}  // namespace linalgd::cli
