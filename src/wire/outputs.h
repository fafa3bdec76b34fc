// What becomes of the outputs of a program's steps. These throw Error.
#pragma once

#include <string_view>

#include "wire/program.h"

namespace linalgd::wire {

// By the name that `earlier`, `keep` or `fetch` gives it, among the steps so far.
Output& FindOutput(Program& program, std::string_view name);

// Once all steps are there, it marks what is kept, fetched, or can take another's place.
void SettleOutputs(Program& program, const v1::ComputeRequest& message);

}  // namespace linalgd::wire
