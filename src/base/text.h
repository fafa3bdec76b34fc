// Small helpers for messages.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace linalgd {

// Streams its arguments into one string.
template <class... Parts>
std::string Cat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

template <class Range>
std::string Join(const Range& items, std::string_view separator) {
  std::ostringstream text;
  std::string_view before;
  for (const auto& item : items) {
    text << before << item;
    before = separator;
  }
  return std::move(text).str();
}

// A JSON string that shows UTF-8 as it was typed. Unprintable characters and bytes that are not
// UTF-8 are escaped, so that no input can break the line that holds it.
std::string Quote(std::string_view text);

// As Quote, cut short: for repeating a caller's text in an error.
std::string Excerpt(std::string_view text);

// With `?` for all that is not printable UTF-8: for text that a worker wrote.
std::string Printable(std::string_view text);

// "12 bytes", "1.5 MiB".
std::string FormatBytes(int64_t bytes);

std::string Lowercase(std::string_view text);
// "max-calls" as "MAX_CALLS".
std::string ConstantCase(std::string_view text);
std::string_view Trim(std::string_view text);
// The trimmed fields, empty ones too.
std::vector<std::string> Split(std::string_view text, char separator);
// The trimmed lines that are not blank and do not start with `#`.
std::vector<std::string> ReadEntries(std::istream& lines);

}  // namespace linalgd
