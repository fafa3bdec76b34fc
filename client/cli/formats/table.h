// Tables in CSV or plain text, as people and spreadsheets save them.
#pragma once

#include <cstdint>
#include <optional>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

struct TableOptions {
  char decimal_mark = 0;  // '.' or ',', or 0 to find it out.
  // A file that goes with this one had `Table::comma_locale`, which casts doubt on "1,5" as two
  // cells and on "1.234" as a fraction.
  bool comma_locale = false;
  char delimiter = 0;  // 0 to find it out. A space stands for any run of spaces and tabs.
  // The lines above the numbers, with blank ones and comments. No other is then taken for a
  // heading.
  std::optional<int64_t> skip_rows;
};

// Its array has two axes, and is float64 or complex128.
struct Table : Found {
  bool comma_locale = false;  // It has decimal commas, or semicolons and no decimal point.
};

// Throws BadFile, also where the file can be read in two ways.
Table ReadTable(const Source& source, const TableOptions& options);

// Writes a matrix, which has two axes. A space as `separator` aligns the columns.
void WriteTable(const ArrayView& matrix, char separator, const Sink& sink);

}  // namespace linalgd::formats
