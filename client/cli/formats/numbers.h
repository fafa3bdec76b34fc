// Numbers as text, with a decimal point and whatever the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Digits alone.
std::optional<int64_t> ParseCount(std::string_view text);

// Also "+1", "nan", "inf", and Fortran's "1.0D+00" and "1.0-100". Nothing if it overflows.
std::optional<double> ParseReal(std::string_view text);

// "1+2j", "2i" or "(1-2j)". Nothing for a real number.
std::optional<Number> ParseComplex(std::string_view text);

// The shortest text that reads back as the same number of `dtype`.
std::string FormatReal(double value, DType dtype);
// As FormatReal(), or "1.0+2.0j".
std::string FormatElement(const ArrayView& array, int64_t index);

}  // namespace linalgd::formats
