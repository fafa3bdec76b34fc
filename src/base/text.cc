#include "base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <iomanip>

namespace linalgd {

std::string Quote(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      quoted += {'\\', letter};
    } else if (code < 0x20 || code >= 0x7f) {
      quoted += {'\\', 'u', '0', '0', kHex[code / 16], kHex[code % 16]};
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 64;
  return Quote(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string Printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char code) { return code < 0x20 || code >= 0x7f; }, '?');
  return text;
}

std::string FormatBytes(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return Cat(bytes, " bytes");
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  while (amount >= 1024) {
    amount /= 1024;
    ++unit;
  }
  return Cat(std::setprecision(4), amount, ' ', kUnits.at(unit));
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::string ConstantCase(std::string_view text) {
  std::string constant(text);
  std::ranges::transform(constant, constant.begin(), [](unsigned char letter) {
    return letter == '-' ? '_' : std::toupper(letter);
  });
  return constant;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> fields;
  while (true) {
    const size_t end = text.find(separator);
    fields.emplace_back(Trim(text.substr(0, end)));
    if (end == std::string_view::npos) return fields;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> ReadEntries(std::istream& lines) {
  std::vector<std::string> entries;
  for (std::string line; std::getline(lines, line);) {
    const std::string_view entry = Trim(line);
    if (!entry.empty() && !entry.starts_with('#')) entries.emplace_back(entry);
  }
  return entries;
}

}  // namespace linalgd
