#pragma once

#include "client/cpp/carriers/carrier.h"

namespace linalgd::detail {

// Carries small calls of the holder of `token` on a ComputeMany stream, if the server's limits say
// that it has that RPC. Calls that are ready together share a message.
Carrier ManyCarrier(Stub& stub, const std::string& token);

}  // namespace linalgd::detail
