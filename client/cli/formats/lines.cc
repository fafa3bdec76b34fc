#include "client/cli/formats/lines.h"

#include <algorithm>

#include "base/text.h"

namespace linalgd::formats {

std::optional<Line> Lines::Next() {
  while (!rest_.empty()) {
    const std::string_view text(
        rest_.begin(), std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }));
    rest_.remove_prefix(text.size());
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++number_;
    if (!Trim(text).empty()) return Line{number_, text};
  }
  return std::nullopt;
}

void SplitWords(std::string_view text, std::vector<std::string_view>& words) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  words.clear();
  for (const auto* end = text.begin();;) {
    const auto* begin = std::find_if_not(end, text.end(), is_space);
    if (begin == text.end()) return;
    end = std::find_if(begin, text.end(), is_space);
    words.emplace_back(begin, end);
  }
}

}  // namespace linalgd::formats
