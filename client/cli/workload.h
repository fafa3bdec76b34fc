// The call that `linalgctl bench` repeats, and the check of its answers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "linalgd/client.h"

namespace linalgd::cli {

// `shape` is the first operand's. Throws std::invalid_argument.
Request MakeWorkload(const std::string& operation, const std::vector<int64_t>& shape,
                     const std::string& dtype, int64_t columns);

// Throws std::runtime_error if a `solve` has a large residual. Other operations pass.
void CheckResidual(const Request& request, const Result& result);

// Throws std::runtime_error unless `later` agrees with `first`, up to rounding and the signs of
// vectors, or passes CheckResidual() as a `solve`.
void CheckAgreement(const Request& request, const Result& first, const Result& later);

}  // namespace linalgd::cli
