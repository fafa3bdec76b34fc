// NumPy's .npy files.
#pragma once

#include "client/cli/formats/array.h"

namespace linalgd::formats {

// Takes either byte order and memory order. Booleans and integers become float64, and float16
// becomes float32. Of several arrays in one file, it gives the first. Throws BadFile.
Found ReadNpy(const Source& source);

void WriteNpy(const ArrayView& array, const Sink& sink);

}  // namespace linalgd::formats
