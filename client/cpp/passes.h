// The passes over a call before it is cut into parts, in their order.
#pragma once

#include "client/cpp/program.h"

namespace linalgd::detail {

// Returns the batch along which the program can be cut, to which its slots' `batch_axes` then
// refer. That is the whole batch of a lone operation, and otherwise the leading axis if every step
// keeps it. It has no axes if an output is kept, or if a handle lies along that axis.
Shape FindBatch(Program& program);

// Gives each tensor that several operands would send an `upload` step, which they read instead.
void SendRepeatsOnce(Call& call, int64_t max_steps);

}  // namespace linalgd::detail
