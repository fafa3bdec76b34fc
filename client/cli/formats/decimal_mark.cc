#include "client/cli/formats/decimal_mark.h"

#include <algorithm>
#include <array>
#include <string>

#include "client/cli/formats/numbers.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kMinusSign = "\u2212";
// These stand between thousands and nowhere else.
constexpr auto kPlainGroupMarks =
    std::to_array<std::string_view>({"\u00a0", "\u202f", "'", "\u2019"});

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

const char* NameOfMark(char mark) { return mark == '.' ? "point" : "comma"; }

// Turns "12,345,678.9" into "12345678.9". Returns false, and changes nothing, unless the marks are
// all in their places.
bool RemoveGroupMarks(std::string& text, std::string_view mark) {
  const size_t first = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const auto digits_at = [&](size_t place) {
    return static_cast<size_t>(std::find_if_not(text.begin() + place, text.end(), IsDigit) -
                               text.begin() - place);
  };
  const size_t lead = digits_at(first);
  if (lead < 1 || lead > 3 || text[first] == '0') return false;
  size_t end = first + lead;
  std::string plain = text.substr(0, end);
  while (text.compare(end, mark.size(), mark) == 0) {
    end += mark.size();
    if (digits_at(end) != 3) return false;
    plain.append(text, end, 3);
    end += 3;
  }
  if (end == plain.size()) return false;
  text = plain.append(text, end);
  return true;
}

}  // namespace

std::optional<Cell> ParseCell(std::string_view text, char mark) {
  if (mark == '.') {
    if (const auto real = ParseReal(text)) return Cell{*real};
  }
  std::string plain(text);
  for (size_t at = 0; (at = plain.find(kMinusSign, at)) != plain.npos;) {
    plain.replace(at, kMinusSign.size(), "-");
  }
  const char other = OtherMark(mark);
  const bool grouped = RemoveGroupMarks(plain, {&other, 1});
  for (const std::string_view group_mark : kPlainGroupMarks) RemoveGroupMarks(plain, group_mark);
  if (plain.find(other) != plain.npos) return std::nullopt;
  std::ranges::replace(plain, ',', '.');
  if (const auto real = ParseReal(plain)) return Cell{*real, false, grouped};
  if (const auto number = ParseComplex(plain)) return Cell{*number, true, grouped};
  return std::nullopt;
}

void DecimalMarkFinder::See(std::string_view text, int64_t line) {
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == ','; })) return;
  const auto with_point = ParseCell(text, '.');
  const auto with_comma = ParseCell(text, ',');
  if (with_point && with_comma) {
    auto& doubtful = with_point->grouped ? doubtful_comma_ : doubtful_point_;
    if (!doubtful) doubtful = {text, line};
    return;
  }
  const auto& cell = with_point ? with_point : with_comma;
  if (!cell) return;
  groups_ |= cell->grouped;
  const char mark = with_point ? '.' : ',';
  if (mark_ == 0) {
    mark_ = mark;
    proof_ = {text, line};
  } else if (mark != mark_) {
    source_.RefuseLine(line, Excerpt(text), " has a decimal ", NameOfMark(mark), ", but ",
                       Excerpt(proof_.text), " on line ", proof_.line, " has a decimal ",
                       NameOfMark(mark_));
  }
}

char DecimalMarkFinder::Decide(char usual) const {
  const char mark = mark_ != 0 ? mark_ : usual;
  for (const auto& [seen, doubtful] : {std::pair{',', doubtful_comma_}, {'.', doubtful_point_}}) {
    if (!doubtful || seen == mark || groups_) continue;
    source_.RefuseLine(doubtful->line, Excerpt(doubtful->text), " is ambiguous: its ",
                       NameOfMark(seen), " may mark decimals or thousands; give --decimal ",
                       NameOfMark(seen), " or --decimal ", NameOfMark(OtherMark(seen)));
  }
  return mark != 0 ? mark : '.';
}

}  // namespace linalgd::formats
