// Feeds a reader of linalgctl, as a file that ends in LINALGD_EXTENSION. A refusal must name the
// file, and what is accepted must come back the same from every format that can hold it.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "client/cli/formats/formats.h"

namespace linalgd::formats {
namespace {

constexpr int64_t kMemory = 1 << 14;
constexpr std::string_view kName = "input." LINALGD_EXTENSION;

void Require(bool condition) {
  if (!condition) std::abort();
}

bool Same(double first, double second, DType dtype) {
  if (std::isnan(first)) return std::isnan(second);
  if (RealOf(dtype) != DType::kFloat32) return first == second;
  // Text is read as float64. Rounding twice can miss the float32 that it stands for by one step.
  const auto narrow = static_cast<float>(second);
  return narrow == first || std::nextafter(narrow, static_cast<float>(first)) == first;
}

void CheckRoundTrip(const ArrayView& array, const std::string& name) {
  Format format = Format::kNpy;
  try {
    format = FormatFor(name, array.spec.shape);
  } catch (const BadFile&) {
    return;
  }
  std::string bytes;
  Write(format, array, [&](std::string_view more) { bytes += more; });
  const Array again = Read({name, bytes, 2 * kMemory}, {}).array;
  const ArrayView copy = again.view();
  Shape shape = array.spec.shape;
  if (format != Format::kNpy) shape.resize(2, 1);
  Require(copy.spec.shape == shape && IsComplex(copy.spec.dtype) == IsComplex(array.spec.dtype));
  for (int64_t k = 0, count = array.spec.elements(); k < count; ++k) {
    Require(Same(array.At(k).real(), copy.At(k).real(), array.spec.dtype));
    Require(Same(array.At(k).imag(), copy.At(k).imag(), array.spec.dtype));
  }
}

void Feed(std::string_view bytes, const TableOptions& options) {
  Array array;
  try {
    array = Read({std::string(kName), bytes, kMemory}, options).array;
  } catch (const BadFile& error) {
    Require(std::string_view(error.what()).starts_with(kName));
    return;
  }
  Require(array.spec.bytes() <= kMemory);
  // Large arrays take long to write, and show nothing more.
  if (array.spec.elements() > 64) return;
  for (const char* name : {"copy.npy", "copy.mtx", "copy.csv", "copy.tsv", "copy.txt"}) {
    CheckRoundTrip(array.view(), name);
  }
}

}  // namespace
}  // namespace linalgd::formats

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // The length chooses the options, so that every input is a file as it stands.
  constexpr linalgd::formats::TableOptions kOptions[] = {
      {}, {0, true}, {'.'}, {','}, {}, {.delimiter = ','}, {.skip_rows = 1}};
  linalgd::formats::Feed({reinterpret_cast<const char*>(data), size},
                         kOptions[size % std::size(kOptions)]);
  return 0;
}
