// NumPy's .npz files, which are zip archives of .npy files.
#pragma once

#include "client/cli/formats/array.h"

namespace linalgd::formats {

// The source's `member` or, if that is empty, its only array. Throws BadFile.
Found ReadNpz(const Source& source);

}  // namespace linalgd::formats
