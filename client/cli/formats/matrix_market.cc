#include "client/cli/formats/matrix_market.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "client/cli/formats/lines.h"
#include "client/cli/formats/numbers.h"

namespace linalgd::formats {
namespace {

// These three are in the order of their words in Reader::ReadBanner().
enum class Storage : uint8_t { kArray, kCoordinate };
enum class Field : uint8_t { kReal, kInteger, kComplex, kPattern };
enum class Symmetry : uint8_t { kGeneral, kSymmetric, kSkew, kHermitian };

class Reader {
 public:
  explicit Reader(const Source& source) : source_(source), lines_(source.bytes) {}

  Array Read() && {
    ReadBanner();
    ReadSize();
    array_ = Allocate(source_, spec_);
    int64_t done = 0;
    while (NextLine()) {
      // Some programs put a whole column of an array on a line.
      const int64_t size = std::ssize(words_);
      if (size != width() && (storage_ == Storage::kCoordinate || size % width() != 0)) {
        Refuse("the line has ", size, " numbers; expected ", width(), " for an entry");
      }
      for (int64_t first = 0; first < size; first += width(), ++done) {
        if (done == entries_) Refuse("there are more entries than the ", entries_, " promised");
        storage_ == Storage::kArray ? ReadArrayEntry(first) : ReadCoordinateEntry();
      }
    }
    if (done < entries_) Refuse("the file ends after ", done, " of its ", entries_, " entries");
    return std::move(array_);
  }

 private:
  void ReadBanner() {
    const auto banner = lines_.Next();
    if (banner) SplitWords(banner->text, words_);
    if (words_.size() != 5 || !HasMatrixMarketBanner(words_[0])) {
      source_.RefuseLine(banner ? banner->number : 1,
                         "expected a banner such as %%MatrixMarket matrix coordinate real general");
    }
    Choose(words_[1], {"matrix"});
    storage_ = static_cast<Storage>(Choose(words_[2], {"array", "coordinate"}));
    if (Lowercase(words_[3]) == "double") words_[3] = "real";
    if (Lowercase(words_[3]) == "unsigned-integer") words_[3] = "integer";
    field_ = static_cast<Field>(Choose(words_[3], {"real", "integer", "complex", "pattern"}));
    symmetry_ = static_cast<Symmetry>(
        Choose(words_[4], {"general", "symmetric", "skew-symmetric", "hermitian"}));
    if (storage_ == Storage::kArray && field_ == Field::kPattern) {
      Refuse("a pattern must be stored by coordinate, not as an array");
    }
  }

  uint8_t Choose(std::string_view word, std::initializer_list<std::string_view> choices) const {
    const auto* found = std::ranges::find(choices, Lowercase(word));
    if (found == choices.end()) {
      Refuse("the banner has ", Excerpt(word), "; expected ", Join(choices, " or "));
    }
    return found - choices.begin();
  }

  void ReadSize() {
    const bool dense = storage_ == Storage::kArray;
    const char* expected = dense ? "rows and columns" : "rows, columns and entries";
    if (!NextLine()) Refuse("the file ends before the counts of ", expected);
    Shape counts;
    for (const std::string_view word : words_) counts.push_back(ParseCount(word).value_or(-1));
    if (counts.size() != (dense ? 2 : 3) || std::ranges::min(counts) < 0) {
      Refuse("expected the counts of ", expected, ", as whole numbers");
    }
    spec_ = {field_ == Field::kComplex ? DType::kComplex128 : DType::kFloat64,
             {counts[0], counts[1]}};
    if (!Fits(spec_)) Refuse("the shape ", ToString(spec_.shape), " is too large for any memory");
    if (symmetry_ != Symmetry::kGeneral && rows() != cols()) {
      Refuse("a matrix with a symmetry must be square, not ", ToString(spec_.shape));
    }
    entries_ = dense ? rows() * cols() : counts[2];
    if (dense && symmetry_ != Symmetry::kGeneral) {
      entries_ = (entries_ + (symmetry_ == Symmetry::kSkew ? -rows() : rows())) / 2;
    }
    // A number takes a digit and a separator at least.
    if (entries_ > (lines_.bytes_left() + 1) / (2 * width())) {
      Refuse("the header promises ", entries_, " entries, but only ", lines_.bytes_left(),
             " bytes follow");
    }
    row_ = FirstRowOf(0);
  }

  void ReadArrayEntry(int64_t first) {
    const Number value = Value(first);
    array_.Set((row_ * cols()) + col_, value);
    if (IsMirrored(row_, col_)) array_.Set((col_ * cols()) + row_, Mirror(value));
    if (++row_ == rows()) row_ = FirstRowOf(++col_);
  }

  void ReadCoordinateEntry() {
    const int64_t row = Index(words_[0], "row", rows());
    const int64_t col = Index(words_[1], "column", cols());
    const Number value = Value(2);
    if (symmetry_ == Symmetry::kSkew && row == col && value != 0.0) {
      Refuse("a skew-symmetric matrix has zeros on its diagonal");
    }
    if (IsMirrored(row, col)) {
      (row > col ? seen_lower_ : seen_upper_) = true;
      if (seen_lower_ && seen_upper_ && array_.view().At((row * cols()) + col) != 0.0) {
        Refuse("the entry (", row + 1, ", ", col + 1, ") is already given by the symmetry; store ",
               "one triangle, or call the matrix general");
      }
      array_.Add((col * cols()) + row, Mirror(value));
    }
    array_.Add((row * cols()) + col, value);
  }

  int64_t Index(std::string_view word, const char* axis, int64_t count) const {
    const int64_t index = ParseCount(word).value_or(0);
    if (index < 1 || index > count) {
      Refuse("the ", axis, " is ", Excerpt(word), "; expected 1 to ", count);
    }
    return index - 1;
  }

  Number Value(int64_t first) const {
    if (field_ == Field::kPattern) return 1;
    return {Real(words_[first]), field_ == Field::kComplex ? Real(words_[first + 1]) : 0};
  }

  double Real(std::string_view word) const {
    const auto value = ParseReal(word);
    if (!value) Refuse(Excerpt(word), " is not a number that float64 holds");
    if (field_ == Field::kInteger && *value != std::trunc(*value)) {
      Refuse(Excerpt(word), " is not an integer, as the banner says");
    }
    return *value;
  }

  bool IsMirrored(int64_t row, int64_t col) const {
    return symmetry_ != Symmetry::kGeneral && row != col;
  }

  Number Mirror(Number value) const {
    if (symmetry_ == Symmetry::kSkew) return -value;
    return symmetry_ == Symmetry::kHermitian ? std::conj(value) : value;
  }

  // An array with a symmetry stores its lower triangle.
  int64_t FirstRowOf(int64_t col) const {
    if (symmetry_ == Symmetry::kGeneral) return 0;
    return symmetry_ == Symmetry::kSkew ? col + 1 : col;
  }

  bool NextLine() {
    while (const auto line = lines_.Next()) {
      SplitWords(line->text, words_);
      if (!words_.front().starts_with('%')) return true;
    }
    return false;
  }

  // The numbers in an entry.
  int64_t width() const {
    const int64_t indices = storage_ == Storage::kCoordinate ? 2 : 0;
    if (field_ == Field::kPattern) return indices;
    return indices + (field_ == Field::kComplex ? 2 : 1);
  }
  int64_t rows() const { return spec_.shape[0]; }
  int64_t cols() const { return spec_.shape[1]; }

  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    source_.RefuseLine(lines_.number(), cause...);
  }

  const Source& source_;
  Lines lines_;
  std::vector<std::string_view> words_;  // Of the current line.
  Storage storage_ = Storage::kArray;
  Field field_ = Field::kReal;
  Symmetry symmetry_ = Symmetry::kGeneral;
  TensorSpec spec_;
  int64_t entries_ = 0;
  Array array_;
  int64_t row_ = 0;  // The place of an array's next entry.
  int64_t col_ = 0;
  bool seen_lower_ = false;
  bool seen_upper_ = false;
};

}  // namespace

bool HasMatrixMarketBanner(std::string_view text) {
  const std::string start = Lowercase(Trim(text.substr(0, 64)));
  return start.starts_with("%%matrixmarket") || start.starts_with("%matrixmarket");
}

Array ReadMatrixMarket(const Source& source) { return Reader(source).Read(); }

void WriteMatrixMarket(const ArrayView& matrix, const Sink& sink) {
  const DType dtype = matrix.spec.dtype;
  const int64_t rows = matrix.spec.shape[0];
  const int64_t cols = matrix.spec.shape[1];
  const char* real_field = dtype == DType::kInt32 ? "integer" : "real";
  sink(Cat("%%MatrixMarket matrix array ", IsComplex(dtype) ? "complex" : real_field, " general\n",
           rows, ' ', cols, '\n'));
  for (int64_t k = 0; k < rows * cols; ++k) {
    const Number value = matrix.At((k % rows * cols) + (k / rows));
    std::string line = FormatReal(value.real(), dtype);
    if (IsComplex(dtype)) line += ' ' + FormatReal(value.imag(), dtype);
    sink(line + '\n');
  }
}

}  // namespace linalgd::formats
