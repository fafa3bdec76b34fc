// From an operation's files to its checked operands.
#pragma once

#include <array>

#include "client/cli/file_call.h"
#include "client/cli/formats/array.h"
#include "ops/plan.h"

namespace linalgd::cli {

struct LoadedCall {
  // Each has its shape in the plan, but may still have another floating-point type.
  std::array<formats::Array, kMaxOperands> operands;
  Plan plan;
};

// Prints the readers' notes. Throws std::invalid_argument, which names the files.
LoadedCall Load(const FileCall& call);

// One of the four types that can be computed in. Throws std::invalid_argument.
DType TypeNamed(const std::string& name);

}  // namespace linalgd::cli
