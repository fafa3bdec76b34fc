#include "client/cli/formats/table_layout.h"

#include <algorithm>
#include <optional>
#include <span>

#include "client/cli/formats/numbers.h"

namespace linalgd::formats {
namespace {

using Cells = std::span<const std::string_view>;

// One more note stands for all further headings, since a file may have millions.
constexpr size_t kMostHeadingNotes = 100;

// What the cells of a row or of a column hold.
struct Census {
  int64_t width = 0;  // Up to the last cell that is not empty.
  int64_t numbers = 0;
  int64_t bad_numbers = 0;
  int64_t words = 0;
  bool starts_with_word = false;

  void Count(Content content, int64_t place) {
    if (content == Content::kEmpty) return;
    if (width == 0) starts_with_word = content == Content::kWord;
    width = place + 1;
    numbers += content == Content::kNumber ? 1 : 0;
    bad_numbers += content == Content::kBadNumber ? 1 : 0;
    words += content == Content::kWord ? 1 : 0;
  }
  bool is_text() const { return numbers == 0 && bad_numbers == 0; }
};

Census CensusOf(Cells cells) {
  Census census;
  for (int64_t k = 0; k < std::ssize(cells); ++k) census.Count(Classify(cells[k]), k);
  return census;
}

// A row that might be a damaged row of numbers is no heading, and so is refused later.
bool IsHeading(const Census& row, const Census& last) {
  if (row.numbers == 0) return row.words > 0 || row.bad_numbers == 0;
  // "Run 7 of 9".
  return row.starts_with_word && !last.starts_with_word && row.width != last.width &&
         row.numbers < last.numbers;
}

// Whether the cells are 0, 1, 2..., as pandas calls columns that have no names.
bool CountsFromZero(Cells cells) {
  int64_t next = 0;
  return std::ranges::all_of(cells, [&](auto cell) { return ParseCount(cell) == next++; });
}

bool FirstColumnCounts(Rows rows) {
  int64_t next = rows.cells()[0] == "0" ? 0 : 1;
  do {
    if (ParseCount(rows.cells()[0]) != next++) return false;
  } while (rows.Next());
  return true;
}

class Finder {
 public:
  Finder(const Source& source, Rows rows) : source_(source), layout_{std::move(rows)} {}

  TableLayout Find(std::optional<int64_t> skip_rows) && {
    if (skip_rows) {
      SkipLines(*skip_rows);
    } else {
      SkipHeadings();
    }
    SurveyColumns();
    ChooseColumns();
    CheckWidths();
    if (!skip_rows) CheckFirstRow();
    return std::move(layout_);
  }

 private:
  void SkipLines(int64_t count) {
    Rows& rows = layout_.first;
    while (rows.Next()) {
      if (rows.line().number > count) return;
      header_ = rows;
    }
    source_.Refuse("it holds no numbers after --skip-rows ", count);
  }

  void SkipHeadings() {
    Rows& rows = layout_.first;
    std::vector<std::string_view> last_cells;
    for (Rows ahead = rows; ahead.Next();) last_cells = ahead.cells();
    const Census last = CensusOf(last_cells);
    while (rows.Next()) {
      const Cells cells = rows.cells();
      const bool numbered =
          cells.size() > 1 && cells[0].empty() && CountsFromZero(cells.subspan(1));
      if (!IsHeading(CensusOf(cells), last) && !(numbered && NextRowIsNumberZero())) return;
      header_ = rows;
      NoteHeading(rows.line());
    }
    if (!header_) source_.Refuse("it holds no numbers");
    source_.RefuseLine(header_->line().number, "the file ends without a row of numbers");
  }

  // It may be a row of numbers with typing errors, which only its author can tell.
  void NoteHeading(const Line& line) {
    std::vector<std::string>& notes = layout_.notes;
    if (notes.size() < kMostHeadingNotes) {
      notes.push_back(Cat(source_.name, ':', line.number, ": ", Excerpt(Trim(line.text)),
                          " is taken for a heading, and is skipped"));
      return;
    }
    notes.resize(kMostHeadingNotes + 1);
    notes.back() = Cat(source_.name, ':', line.number, ": so is every line up to this one");
  }

  bool NextRowIsNumberZero() const {
    Rows next = layout_.first;
    return next.Next() && next.cells()[0] == "0" && FirstColumnCounts(next);
  }

  void SurveyColumns() {
    Rows rows = layout_.first;
    do {
      const Cells cells = rows.cells();
      if (cells.size() > columns_.size()) columns_.resize(cells.size());
      for (size_t k = 0; k < cells.size(); ++k) {
        if (columns_[k].numbers == 0) columns_[k].Count(Classify(cells[k]), layout_.rows);
      }
      ++layout_.rows;
    } while (rows.Next());
  }

  // Leaves out labels and empty columns at either side.
  void ChooseColumns() {
    size_t& begin = layout_.begin;
    size_t& end = layout_.end;
    end = columns_.size();
    if (HasRowNumbers()) Note(begin++, "numbers the rows");
    while (end - begin > 1 && columns_[begin].is_text()) LeaveOut(begin++);
    while (end - begin > 1 && columns_[end - 1].is_text()) LeaveOut(--end);
  }

  // pandas and R write them as a first column that has no name.
  bool HasRowNumbers() const {
    if (!header_ || columns_.size() < 2 || columns_[0].numbers == 0) return false;
    const Cells names = header_->cells();
    if (names.size() + 1 == columns_.size() && header_->line().text.starts_with('"')) {
      return layout_.first.line().text.starts_with("\"1\"") && FirstColumnCounts(layout_.first);
    }
    if (names.size() != columns_.size() || !(names[0].empty() || names[0] == "#") ||
        std::ranges::any_of(names.subspan(1), &std::string_view::empty)) {
      return false;
    }
    if (FirstColumnCounts(layout_.first)) return true;
    source_.RefuseLine(header_->line().number, "column 1 has no name, so it may hold labels or ",
                       "numbers; remove it, or give it a name");
  }

  void LeaveOut(size_t column) {
    if (columns_[column].width > 0) {
      Note(column, "is text");
      return;
    }
    if (!header_ || header_->cells().size() <= column) return;
    // A lone title may stand in a margin.
    const Cells names = header_->cells();
    if (names[column].empty() || CensusOf(names).words < 2) return;
    source_.RefuseLine(header_->line().number, "column ", column + 1, ", ", Excerpt(names[column]),
                       ", has no values; fill it or remove it");
  }

  void Note(size_t column, const char* why) {
    layout_.notes.push_back(
        Cat(source_.name, ": column ", column + 1, ' ', why, ", and is left out"));
  }

  void CheckWidths() const {
    const auto width = [&](const Rows& row) { return std::min(row.cells().size(), layout_.end); };
    const Rows& first = layout_.first;
    for (Rows rows = first; rows.Next();) {
      if (width(rows) == width(first)) continue;
      const bool commas = first.separator() == ',' && layout_.end == 2;
      source_.RefuseLine(rows.line().number, "the row has ", rows.cells().size(),
                         rows.cells().size() == 1 ? " cell" : " cells", ", but line ",
                         first.line().number, " has ", first.cells().size(),
                         commas ? "; if the commas are decimal marks, give --decimal comma" : "");
    }
  }

  // pandas writes 0,1,2 above numbers that all have a point.
  void CheckFirstRow() const {
    const Cells first = layout_.first.cells();
    if (header_ || first.size() < 2 || layout_.rows <= std::ssize(first) ||
        !CountsFromZero(first)) {
      return;
    }
    for (Rows rows = layout_.first; rows.Next();) {
      for (const std::string_view cell : rows.cells()) {
        if (cell.find_first_of(".,e") == cell.npos) return;
      }
    }
    const int64_t line = layout_.first.line().number;
    source_.RefuseLine(line, "the row is ambiguous: it may name the columns or hold numbers; give ",
                       "--skip-rows ", line, " for names, or --skip-rows 0 for numbers");
  }

  const Source& source_;
  TableLayout layout_;
  std::optional<Rows> header_;   // At the last row above the numbers.
  std::vector<Census> columns_;  // Each up to its first number.
};

}  // namespace

TableLayout FindLayout(const Source& source, const TableOptions& options) {
  return Finder(source, Rows(source.bytes, options)).Find(options.skip_rows);
}

}  // namespace linalgd::formats
