// Where the numbers of a table are, among its titles, headers and labels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/formats/array.h"
#include "client/cli/formats/cells.h"

namespace linalgd::formats {

struct TableLayout {
  Rows first;  // At the first row of numbers. All later rows are rows of numbers too.
  int64_t rows = 0;
  size_t begin = 0;  // The cells [begin, end) of each row are the numbers. Every row has them.
  size_t end = 0;
  std::vector<std::string> notes;  // One for each line and column that is left out unasked.
};

// Throws BadFile.
TableLayout FindLayout(const Source& source, const TableOptions& options);

}  // namespace linalgd::formats
