// Tables in CSV or plain text, as people and spreadsheets save them.
#pragma once

#include <string>
#include <vector>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

struct TableOptions {
  char decimal_mark = 0;  // '.' or ',', or 0 to find it out.
  // A file that goes with this one had `Table::comma_locale`, which casts doubt on "1,5" as two
  // cells and on "1.234" as a fraction.
  bool comma_locale = false;
};

struct Table {
  Array array;                     // It has two axes, and is float64 or complex128.
  bool comma_locale = false;       // It has decimal commas, or semicolons and no decimal point.
  std::vector<std::string> notes;  // What the user should know of the way it was read.
};

// Throws BadFile, also where the file can be read in two ways.
Table ReadTable(const Source& source, const TableOptions& options);

// Writes a matrix, which has two axes. A space as `separator` aligns the columns.
void WriteTable(const ArrayView& matrix, char separator, const Sink& sink);

}  // namespace linalgd::formats
