#include "client/cli/formats/npy_header.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "client/cli/formats/numbers.h"

namespace linalgd::formats {
namespace {

constexpr size_t kLengthOffset = kNpyMagic.size() + 2;

// Reads the Python literal that describes the array.
class Dictionary {
 public:
  Dictionary(const Source& source, std::string_view text) : source_(source), rest_(text) {}

  NpyHeader Parse() && {
    NpyHeader header;
    std::set<std::string_view> keys;
    Expect("{");
    while (!Take("}")) {
      const std::string_view key = String();
      keys.insert(key);
      Expect(":");
      Value(key, header);
      if (!Take(",") && !rest_.starts_with('}')) Refuse("a comma");
    }
    if (!Trim(rest_).empty()) Refuse("its end");
    if (keys.size() < 3) source_.Refuse("the header lacks one of descr, fortran_order and shape");
    return header;
  }

 private:
  void Value(std::string_view key, NpyHeader& header) {
    if (key == "descr") {
      if (Take("[")) source_.Refuse("it holds records; expected an array of numbers");
      header.descr = String();
    } else if (key == "fortran_order") {
      header.fortran_order = Take("True");
      if (!header.fortran_order) Expect("False");
    } else if (key == "shape") {
      header.shape = Tuple();
    } else {
      source_.Refuse("the header has the unknown key ", Excerpt(key));
    }
  }

  Shape Tuple() {
    Shape shape;
    Expect("(");
    while (!Take(")")) {
      const std::string_view digits(rest_.begin(), std::ranges::find_if_not(rest_, IsDigit));
      const auto axis = ParseCount(digits);
      if (!axis) Refuse("the length of an axis");
      if (shape.size() == kMaxRank) source_.Refuse("it has more than ", kMaxRank, " axes");
      shape.push_back(*axis);
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2.
      if (!Take(",") && !rest_.starts_with(')')) Refuse("a comma");
    }
    return shape;
  }

  std::string_view String() {
    const char quote = Take("'") ? '\'' : '"';
    if (quote == '"' && !Take("\"")) Refuse("a string");
    const size_t end = rest_.find(quote);
    if (end == rest_.npos) Refuse("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool Take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) Refuse(Quote(token));
  }

  [[noreturn]] void Refuse(std::string_view expected) const {
    source_.Refuse("the header has ", Excerpt(Trim(rest_)), " in place of ", expected);
  }

  const Source& source_;
  std::string_view rest_;
};

}  // namespace

NpyHeader ParseNpyHeader(const Source& source) {
  const std::string_view bytes = source.bytes;
  if (!bytes.starts_with(kNpyMagic)) source.Refuse("it does not start as a .npy file does");
  if (bytes.size() < kLengthOffset + 4) source.Refuse("it ends within its header");
  const int version = static_cast<unsigned char>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) source.Refuse("it has version ", version, "; expected 1 to 3");

  const size_t length_size = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[kLengthOffset], length_size);
  const std::string_view rest = bytes.substr(kLengthOffset + length_size);
  if (length > rest.size()) source.Refuse("it ends within its header");
  NpyHeader header = Dictionary(source, rest.substr(0, length)).Parse();
  header.data = rest.substr(length);
  return header;
}

std::string FormatNpyHeader(const TensorSpec& spec) {
  constexpr size_t kDataAlignment = 64;
  const char real_kind = spec.dtype == DType::kInt32 ? 'i' : 'f';
  std::string text = Cat("{'descr': '<", IsComplex(spec.dtype) ? 'c' : real_kind,
                         SizeOf(spec.dtype), "', 'fortran_order': False, 'shape': (",
                         Join(spec.shape, ", "), spec.shape.size() == 1 ? "," : "", "), }");
  text.append(kDataAlignment - 1 - ((kLengthOffset + 2 + text.size()) % kDataAlignment), ' ');
  text += '\n';
  return Cat(kNpyMagic, '\1', '\0', static_cast<char>(text.size() % 256),
             static_cast<char>(text.size() / 256), text);
}

}  // namespace linalgd::formats
