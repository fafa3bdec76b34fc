// Matrix Market files.
#pragma once

#include <string_view>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

bool HasMatrixMarketBanner(std::string_view text);

// Gives the dense matrix, in float64 or complex128. Repeated entries add up, and those of a pattern
// are 1. Throws BadFile.
Array ReadMatrixMarket(const Source& source);

// Writes a matrix, which has two axes, as a general array.
void WriteMatrixMarket(const ArrayView& matrix, const Sink& sink);

}  // namespace linalgd::formats
