#include "base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <iomanip>
#include <locale>
#include <utility>

namespace linalgd {
namespace {

// Control characters, and those that end a line, turn its direction or cannot be seen.
constexpr auto kUnprintable = std::to_array<std::pair<char32_t, char32_t>>({
    {0x0, 0x1f},
    {0x7f, 0x9f},
    {0xad, 0xad},
    {0x61c, 0x61c},
    {0x200b, 0x200b},
    {0x200e, 0x200f},
    {0x2028, 0x202e},
    {0x2060, 0x2069},
    {0xd800, 0xdfff},
    {0xfeff, 0xfeff},
});

struct Character {
  std::string_view bytes;
  char32_t code = 0;
  bool printable = false;
};

// Removes the first character of `text`, which is not empty. A byte that is not UTF-8 counts as an
// unprintable character with that code.
Character TakeCharacter(std::string_view& text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = begin;
  char32_t code = 0;
  char32_t* filled = nullptr;
  std::mbstate_t state{};
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, begin, begin + text.size(), end, &code, &code + 1, filled);
  const auto has_code = [&](auto range) { return range.first <= code && code <= range.second; };
  const Character character =
      end == begin ? Character{text.substr(0, 1), static_cast<unsigned char>(text[0]), false}
                   : Character{text.substr(0, end - begin), code,
                               std::ranges::none_of(kUnprintable, has_code)};
  text.remove_prefix(character.bytes.size());
  return character;
}

}  // namespace

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto [bytes, code, printable] = TakeCharacter(text);
    if (code == '"' || code == '\\') quoted += '\\';
    if (printable) {
      quoted += bytes;
    } else {
      quoted += Cat("\\u", std::hex, std::setfill('0'), std::setw(4), static_cast<uint32_t>(code));
    }
  }
  return quoted + '"';
}

std::string Excerpt(std::string_view text) {
  constexpr int kMostCharacters = 64;
  std::string_view rest = text;
  for (int count = 0; count < kMostCharacters && !rest.empty(); ++count) TakeCharacter(rest);
  text.remove_suffix(rest.size());
  return Quote(text) + (rest.empty() ? "" : "...");
}

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = TakeCharacter(text);
    shown += character.printable ? character.bytes : "?";
  }
  return shown;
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
