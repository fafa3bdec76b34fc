// What becomes of the outputs of a request's steps. These throw Error.
#pragma once

#include <string_view>

#include "wire/request.h"

namespace linalgd::wire {

// By the name that `earlier`, `keep` or `fetch` gives it, among the steps so far.
Output& FindOutput(Request& request, std::string_view name);

// Once all steps are there, it marks what is kept, fetched, shared, or can take another's place.
void SettleOutputs(Request& request, const v1::ComputeRequest& message);

}  // namespace linalgd::wire
