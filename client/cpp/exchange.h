#pragma once

#include "client/cpp/connections.h"

namespace linalgd::detail {

// Sends a call's parts, several at once, and collects their replies. The first error cancels the
// rest, and is thrown.
Result RunParts(Connections& connections, Scope& scope, const Request& request, bool verify);

}  // namespace linalgd::detail
