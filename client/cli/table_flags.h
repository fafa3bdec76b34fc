// The flags that say how an operation's tables are read.
#pragma once

#include "client/cli/file_call.h"
#include "client/cli/formats/table.h"

namespace linalgd::cli {

// A value that names the operand goes before one for all operands. Throws std::invalid_argument.
formats::TableOptions TableOptionsOf(const FileCall& call, int operand);

}  // namespace linalgd::cli
