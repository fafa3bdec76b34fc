#pragma once

#include "client/cpp/connections.h"
#include "client/cpp/program.h"

namespace linalgd::detail {

// The one path of every call. It sends the call's parts, several at once, and collects their
// replies. The first error cancels the rest, and is thrown.
PipelineResult Dispatch(Connections& connections, Scope& scope, Call call,
                        const RunOptions& options);

}  // namespace linalgd::detail
