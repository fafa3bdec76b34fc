#include "client/cli/formats/cells.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "client/cli/formats/decimal_mark.h"
#include "client/cli/formats/numbers.h"

namespace linalgd::formats {
namespace {

// In the order in which they win a tie.
constexpr std::string_view kSeparators = ";\t,";
// Enough lines to see past any title.
constexpr int kLinesToSample = 1000;

bool HasDigit(std::string_view text) { return std::ranges::any_of(text, IsDigit); }

// "#DIV/0!", "#NAME?", "#N/A" and their translations.
bool IsSpreadsheetError(std::string_view cell) {
  if (cell.size() < 3 || cell[0] != '#') return false;
  if (std::ranges::any_of(cell, [](unsigned char c) { return std::islower(c); })) return false;
  return cell.ends_with('!') || cell.ends_with('?') || cell == "#NV" || cell.starts_with("#N/");
}

bool IsComment(std::string_view line) {
  line = Trim(line);
  if (line.starts_with("```")) return true;
  if (!line.starts_with('#') && !line.starts_with('%')) return false;
  const std::string_view first = line.substr(0, line.find_first_of(",;\t "));
  // A column may be called "#", and one that is too narrow shows "###".
  const bool is_cell = first.find_first_not_of('#') == first.npos && first.size() < line.size() &&
                       (line[first.size()] == ',' || line[first.size()] == ';');
  return !is_cell && !IsSpreadsheetError(first);
}

bool StartsWithLetter(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  if (text.empty()) return false;
  const auto first = static_cast<unsigned char>(text[0]);
  // In UTF-8 these three start the signs, the currencies and the full-width digits.
  return first < 0x80 ? std::isalpha(first) != 0 : first != 0xc2 && first != 0xe2 && first != 0xef;
}

// As in "1,5 2,5", whose commas are decimal marks.
bool HasNumbersBetweenSpaces(std::string_view line) {
  std::vector<std::string_view> words;
  SplitWords(line, words);
  return words.size() > 1 && std::ranges::all_of(words, [](std::string_view word) {
           return IsDigit(word.back()) && word.front() != ',' && std::ranges::count(word, ',') < 2;
         });
}

bool Separates(char separator, std::string_view line, bool decimal_comma) {
  if (separator == ',' && decimal_comma && line.find('"') == line.npos) return false;
  if (separator == ',' && HasNumbersBetweenSpaces(line)) return false;
  bool quoted = false;
  char before = ',';
  for (const char c : line) {
    quoted ^= c == '"';
    // A tab that starts a line or follows a comma is there for the looks.
    if (!quoted && c == separator && (c != '\t' || before != ',')) return true;
    if (c != '\t') before = c;
  }
  return false;
}

char GuessSeparator(Lines lines, const TableOptions& options) {
  const bool decimal_comma = options.decimal_mark == ',';
  // Lines that start with a word may be titles, and count only where all do.
  std::array<std::array<int, kSeparators.size()>, 2> counts{};
  bool all_words = true;
  for (int sampled = 0; sampled < kLinesToSample;) {
    const auto line = lines.Next();
    if (!line) break;
    if (line->number <= options.skip_rows.value_or(0) || IsComment(line->text)) continue;
    ++sampled;
    const bool word = !HasDigit(line->text) || StartsWithLetter(Trim(line->text));
    all_words &= word;
    for (size_t k = 0; k < kSeparators.size(); ++k) {
      counts.at(word).at(k) += Separates(kSeparators[k], line->text, decimal_comma) ? 1 : 0;
    }
  }
  const auto& votes = counts.at(all_words);
  const auto* most = std::ranges::max_element(votes);
  return *most == 0 ? ' ' : kSeparators[most - votes.begin()];
}

std::string_view Unquoted(std::string_view cell) {
  cell = Trim(cell);
  const bool quoted = cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? Trim(cell.substr(1, cell.size() - 2)) : cell;
}

void SplitCells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  bool quoted = false;
  size_t begin = 0;
  for (size_t end = 0; end <= line.size(); ++end) {
    if (end < line.size()) {
      quoted ^= line[end] == '"';
      if (quoted || (line[end] != separator && (separator != ' ' || line[end] != '\t'))) continue;
    }
    if (separator != ' ' || end > begin) cells.push_back(Unquoted(line.substr(begin, end - begin)));
    begin = end + 1;
  }
}

}  // namespace

Rows::Rows(std::string_view text, const TableOptions& options)
    : lines_(text), separator_(options.delimiter) {
  const std::string_view first = Unquoted(lines_.Next().value_or(Line()).text);
  const bool declared = first.size() == 5 && first.starts_with("sep=");
  if (!declared) lines_ = Lines(text);
  if (separator_ == 0) separator_ = declared ? first.back() : GuessSeparator(lines_, options);
}

bool Rows::Next() {
  while (const auto line = lines_.Next()) {
    if (IsComment(line->text)) continue;
    line_ = *line;
    SplitCells(line->text, separator_, cells_);
    if (!std::ranges::all_of(cells_, &std::string_view::empty)) return true;
  }
  return false;
}

Content Classify(std::string_view cell) {
  constexpr auto kMissing =
      std::to_array<std::string_view>({"na", "n/a", "n.a.", "<na>", "null", "none", "-", "?"});
  if (cell.empty()) return Content::kEmpty;
  if (ParseCell(cell, '.') || ParseCell(cell, ',')) return Content::kNumber;
  if (cell.starts_with("##") || IsSpreadsheetError(cell) ||
      std::ranges::count(kMissing, Lowercase(cell)) > 0) {
    return Content::kBadNumber;
  }
  if (StartsWithLetter(cell)) return Content::kWord;
  const bool full_width_digit = cell.starts_with("\xef\xbc");
  return HasDigit(cell) || full_width_digit ? Content::kBadNumber : Content::kSymbols;
}

}  // namespace linalgd::formats
