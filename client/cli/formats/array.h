// What the readers of files take and give, and what the writers take.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "core/shape.h"

namespace linalgd::formats {

using Number = std::complex<double>;

// Row-major elements that belong to someone else.
struct ArrayView {
  TensorSpec spec;
  const std::byte* data = nullptr;

  Number At(int64_t index) const;
};

// Readers give floating-point types only: integers become float64, as in numpy.linalg.
struct Array {
  TensorSpec spec;
  std::shared_ptr<std::byte> data;

  ArrayView view() const { return {spec, data.get()}; }
  // These two need float64 or complex128.
  void Set(int64_t index, Number value);
  void Add(int64_t index, Number value) { Set(index, view().At(index) + value); }
};

// What a reader has found in a file.
struct Found {
  Array array;
  std::vector<std::string> notes;  // What the user should know of the way it was read.
};

// Its message starts with the file, and the line if there is one: "a.csv:3: ...".
class BadFile : public std::invalid_argument {
 public:
  using invalid_argument::invalid_argument;
};

// The contents of a file.
struct Source {
  std::string name;
  std::string_view bytes;
  int64_t memory = 0;  // The most bytes that its array may take.
  std::string member;  // Which array of an archive.

  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    throw BadFile(Cat(name, ": ", cause...));
  }
  template <class... Parts>
  [[noreturn]] void RefuseLine(int64_t line, const Parts&... cause) const {
    throw BadFile(Cat(name, ':', line, ": ", cause...));
  }
};

// An array of zeros, whose pages are not touched. Throws BadFile if it is too large.
Array Allocate(const Source& source, TensorSpec spec);

// Takes the next bytes of a file that is being written.
using Sink = std::function<void(std::string_view)>;

}  // namespace linalgd::formats
