// Numbers as a spreadsheet shows them: with a decimal point or comma, and perhaps grouped digits.
#pragma once

#include <optional>
#include <string_view>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

struct Cell {
  Number value;
  bool complex = false;  // It is written with an imaginary part.
  bool grouped = false;  // It has the other mark between thousands.
};

// `mark` is '.' or ','.
std::optional<Cell> ParseCell(std::string_view text, char mark);

// Gathers what a table's cells say about its decimal mark.
class DecimalMarkFinder {
 public:
  explicit DecimalMarkFinder(const Source& source) : source_(source) {}

  // Throws BadFile if the cell contradicts an earlier one.
  void See(std::string_view text, int64_t line);

  // `usual` is the mark that such a file has as a rule, or 0. Throws BadFile if a cell such as
  // "1,234" can be read in two ways.
  char Decide(char usual) const;

 private:
  struct Sighting {
    std::string_view text;
    int64_t line;
  };

  const Source& source_;
  char mark_ = 0;
  Sighting proof_{};
  bool groups_ = false;  // Some cell has thousands marks beyond doubt.
  std::optional<Sighting> doubtful_point_;
  std::optional<Sighting> doubtful_comma_;
};

}  // namespace linalgd::formats
