// NumPy's .npy files.
#pragma once

#include "client/cli/formats/array.h"

namespace linalgd::formats {

// Takes either byte order and memory order. Booleans and integers become float64, and float16
// becomes float32. Throws BadFile.
Array ReadNpy(const Source& source);

void WriteNpy(const ArrayView& array, const Sink& sink);

}  // namespace linalgd::formats
