#include "client/cli/formats/table.h"

#include <algorithm>

#include "client/cli/formats/decimal_mark.h"
#include "client/cli/formats/numbers.h"
#include "client/cli/formats/table_layout.h"

namespace linalgd::formats {
namespace {

// Calls visit(row, column, text) for each cell that should hold a number.
template <class Visit>
void ForEachCell(const TableLayout& layout, Visit visit) {
  Rows rows = layout.first;
  do {
    for (size_t k = layout.begin; k < layout.end; ++k) visit(rows, k, rows.cells()[k]);
  } while (rows.Next());
}

// One column with decimal commas has no semicolon to tell it from two columns of integers.
void CheckCommasSeparate(const Source& source, const TableLayout& layout, bool comma_locale) {
  if (layout.first.separator() != ',' || layout.begin != 0 || layout.end != 2) return;
  bool possible = true;
  bool likely = comma_locale;
  ForEachCell(layout, [&](const Rows& row, size_t column, std::string_view text) {
    if (column == 0 || !possible) return;
    possible = ParseCell(Trim(row.line().text), ',').has_value();
    likely |= text.size() > 1 && text[0] == '0' && IsDigit(text[1]);
  });
  if (!possible || !likely) return;
  const Line& line = layout.first.line();
  source.RefuseLine(line.number, Excerpt(Trim(line.text)), " is ambiguous: it may be one number ",
                    "or two; give --decimal comma for one, or --decimal point for two");
}

char FindDecimalMark(const Source& source, const TableLayout& layout, const TableOptions& options) {
  if (options.delimiter == 0) CheckCommasSeparate(source, layout, options.comma_locale);
  DecimalMarkFinder finder(source);
  ForEachCell(layout, [&](const Rows& row, size_t, std::string_view text) {
    finder.See(text, row.line().number);
  });
  const char separator = layout.first.separator();
  if (separator == ';') return finder.Decide(',');
  return finder.Decide(options.comma_locale && separator != ',' ? 0 : '.');
}

[[noreturn]] void RefuseCell(const Source& source, const TableLayout& layout, const Rows& row,
                             size_t column, char mark) {
  const std::string_view text = row.cells()[column];
  const int64_t line = row.line().number;
  if (text.empty()) source.RefuseLine(line, "column ", column + 1, " is empty");
  std::string hint;
  if (Classify(text) == Content::kNumber) {
    hint = mark == '.' ? " with a decimal point" : " with a decimal comma";
  } else if (line == layout.first.line().number &&
             (Classify(text) == Content::kWord ||
              std::ranges::count(row.cells(), Content::kNumber, Classify) == 0)) {
    hint = Cat("; if the line is a title or gives units, give --skip-rows ", line);
    if (row.cells().size() == 1) hint += "; if it holds several numbers, give --delimiter";
  }
  source.RefuseLine(line, Excerpt(text), " in column ", column + 1, " is not a number", hint);
}

}  // namespace

Table ReadTable(const Source& source, const TableOptions& options) {
  TableLayout layout = FindLayout(source, options);
  const char mark =
      options.decimal_mark != 0 ? options.decimal_mark : FindDecimalMark(source, layout, options);
  bool complex = false;
  ForEachCell(layout, [&](const Rows&, size_t, std::string_view text) {
    const bool suspect = text.ends_with('i') || text.ends_with('j') || text.ends_with(')');
    complex |= suspect && ParseCell(text, mark).value_or(Cell()).complex;
  });

  Array array = Allocate(source, {complex ? DType::kComplex128 : DType::kFloat64,
                                  {layout.rows, static_cast<int64_t>(layout.end - layout.begin)}});
  int64_t index = 0;
  ForEachCell(layout, [&](const Rows& row, size_t column, std::string_view text) {
    const auto cell = ParseCell(text, mark);
    if (!cell) RefuseCell(source, layout, row, column, mark);
    array.Set(index++, cell->value);
  });
  return {{std::move(array), std::move(layout.notes)}, mark == ','};
}

void WriteTable(const ArrayView& matrix, char separator, const Sink& sink) {
  const int64_t count = matrix.spec.elements();
  if (count == 0) return;
  const int64_t cols = matrix.spec.shape[1];
  std::vector<size_t> widths(cols);
  for (int64_t k = 0; separator == ' ' && cols > 1 && k < count; ++k) {
    widths[k % cols] = std::max(widths[k % cols], FormatElement(matrix, k).size());
  }
  for (int64_t k = 0; k < count; ++k) {
    std::string text = FormatElement(matrix, k);
    text.insert(0, std::max(widths[k % cols], text.size()) - text.size(), ' ');
    text += (k + 1) % cols == 0 ? '\n' : separator;
    sink(text);
  }
}

}  // namespace linalgd::formats
