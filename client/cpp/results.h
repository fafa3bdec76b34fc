// What a call gives back or throws.
#pragma once

#include "linalgd/client.h"

namespace linalgd::detail {

inline bool HasFailed(const Result& result) { return result.failure_count > 0; }

}  // namespace linalgd::detail
