// The rows and cells of a table in CSV or plain text.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "client/cli/formats/lines.h"
#include "client/cli/formats/table.h"

namespace linalgd::formats {

// Steps through a table's rows, past comments and rows whose cells are all empty. A copy resumes
// from its place.
class Rows {
 public:
  // The separator is that of `options`, or of Excel's `sep=` line, or else the one that most lines
  // of numbers have. Where decimals have commas, that is a comma only if cells are quoted.
  Rows(std::string_view text, const TableOptions& options);

  bool Next();
  // Without their quotes and the spaces around them.
  const std::vector<std::string_view>& cells() const { return cells_; }
  const Line& line() const { return line_; }
  // A space stands for any run of spaces and tabs.
  char separator() const { return separator_; }

 private:
  Lines lines_;
  char separator_;
  Line line_;
  std::vector<std::string_view> cells_;
};

enum class Content : uint8_t {
  kEmpty,
  kNumber,     // With either decimal mark.
  kWord,       // "x1", "Total".
  kSymbols,    // "(m)", "%".
  kBadNumber,  // "12 kg", "n/a", "#DIV/0!": it stands where a number should.
};

Content Classify(std::string_view cell);

}  // namespace linalgd::formats
