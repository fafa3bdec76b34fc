// The header of a .npy file, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string_view descr;  // Such as "<f8".
  bool fortran_order = false;
  Shape shape;
  std::string_view data;  // All that follows the header.
};

// Throws BadFile.
NpyHeader ParseNpyHeader(const Source& source);

// For a row-major, little-endian array.
std::string FormatNpyHeader(const TensorSpec& spec);

}  // namespace linalgd::formats
