#include "client/cli/formats/numbers.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace linalgd::formats {
namespace {

bool IsSign(char c) { return c == '+' || c == '-'; }

std::optional<double> ParseAsInC(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::invalid_argument || end != text.end()) return std::nullopt;
  if (error == std::errc()) return value;
  // from_chars() does not tell an underflow from an overflow.
  value = std::strtod(std::string(text).c_str(), nullptr);
  return std::isinf(value) ? std::nullopt : std::optional(value);
}

}  // namespace

std::optional<int64_t> ParseCount(std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || !IsDigit(text.front())) return std::nullopt;
  return count;
}

std::optional<double> ParseReal(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && !IsSign(text[1])) text.remove_prefix(1);
  if (const auto value = ParseAsInC(text)) return value;

  std::string fortran(text);
  if (const size_t letter = text.find_first_of("dD"); letter != text.npos) {
    fortran[letter] = 'e';
  } else if (text.size() > 5 && IsSign(text[text.size() - 4]) && text.find('.') != text.npos) {
    // An exponent of three digits takes the place of the letter.
    fortran.insert(text.size() - 4, "e");
  }
  return ParseAsInC(fortran);
}

std::optional<Number> ParseComplex(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j') && !text.ends_with('i')) return std::nullopt;
  text.remove_suffix(1);
  size_t split = 0;
  for (size_t k = 1; k < text.size() && split == 0; ++k) {
    if (IsSign(text[k]) && std::string_view("eEdD").find(text[k - 1]) == text.npos) split = k;
  }
  const auto real = split == 0 ? 0.0 : ParseReal(Trim(text.substr(0, split)));
  std::string second(text.substr(split));
  if (split > 0 && second.size() > 1 && second[1] == ' ') second.erase(1, 1);  // "1 + 2i"
  if (split > 0 && second.size() == 1) second += '1';                          // "1+i"
  const auto imag = ParseReal(second);
  if (!real || !imag) return std::nullopt;
  return Number(*real, *imag);
}

std::string FormatReal(double value, DType dtype) {
  if (dtype == DType::kInt32) return std::to_string(static_cast<int32_t>(value));
  if (std::isnan(value)) return "nan";
  std::array<char, 32> buffer{};
  std::string text(buffer.data(),
                   RealOf(dtype) == DType::kFloat32
                       ? std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value)).ptr
                       : std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  if (text.find_first_of(".en") == text.npos) text += ".0";
  return text;
}

std::string FormatElement(const ArrayView& array, int64_t index) {
  const Number value = array.At(index);
  std::string real = FormatReal(value.real(), array.spec.dtype);
  if (!IsComplex(array.spec.dtype)) return real;
  const std::string imag = FormatReal(value.imag(), array.spec.dtype);
  return real + (imag.starts_with('-') ? "" : "+") + imag + 'j';
}

}  // namespace linalgd::formats
