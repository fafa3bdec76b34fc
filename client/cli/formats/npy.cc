#include "client/cli/formats/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "client/cli/formats/npy_header.h"

namespace linalgd::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Stored>
Stored Load(const char* from, bool swap) {
  std::array<char, sizeof(Stored)> bytes;
  std::memcpy(bytes.data(), from, sizeof(Stored));
  if (swap) std::ranges::reverse(bytes);
  return std::bit_cast<Stored>(bytes);
}

template <class Stored, class Kept, int kParts = 1>
void Convert(const char* from, bool swap, std::byte* to) {
  for (int part = 0; part < kParts; ++part) {
    reinterpret_cast<Kept*>(to)[part] =
        static_cast<Kept>(Load<Stored>(from + (part * sizeof(Stored)), swap));
  }
}

void ConvertHalf(const char* from, bool swap, std::byte* to) {
  const auto bits = Load<uint16_t>(from, swap);
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  *reinterpret_cast<float*>(to) = (bits >> 15) != 0 ? -size : size;
}

struct StoredType {
  std::string_view spellings;  // All that numpy.dtype() takes on 64-bit Linux.
  int64_t size;
  DType dtype;
  void (*convert)(const char* from, bool swap, std::byte* to);
  bool kept_as_is = false;
};

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"f2 e float16 half", 2, DType::kFloat32, ConvertHalf},
    {"f4 f float32 single", 4, DType::kFloat32, Convert<float, float>, true},
    {"f8 d float64 double float", 8, DType::kFloat64, Convert<double, double>, true},
    {"c8 F complex64 csingle", 8, DType::kComplex64, Convert<float, float, 2>, true},
    {"c16 D complex128 cdouble complex", 16, DType::kComplex128, Convert<double, double, 2>, true},
    {"b1 ? bool bool_", 1, DType::kFloat64, Convert<uint8_t, double>},
    {"i1 b int8 byte", 1, DType::kFloat64, Convert<int8_t, double>},
    {"i2 h int16 short", 2, DType::kFloat64, Convert<int16_t, double>},
    {"i4 i int32 intc", 4, DType::kFloat64, Convert<int32_t, double>},
    {"i8 l q n p int64 int int_ intp long longlong", 8, DType::kFloat64, Convert<int64_t, double>},
    {"u1 B uint8 ubyte", 1, DType::kFloat64, Convert<uint8_t, double>},
    {"u2 H uint16 ushort", 2, DType::kFloat64, Convert<uint16_t, double>},
    {"u4 I uint32 uintc", 4, DType::kFloat64, Convert<uint32_t, double>},
    {"u8 L Q N P uint64 uint uintp ulong ulonglong", 8, DType::kFloat64, Convert<uint64_t, double>},
});

const StoredType& TypeOf(const Source& source, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const StoredType& type : kStoredTypes) {
    if (std::ranges::count(Split(type.spellings, ' '), code) > 0) return type;
  }
  source.Refuse("its dtype is ", Excerpt(descr),
                "; expected booleans, integers, or real or complex numbers up to double precision");
}

// Only another array may follow them. Other bytes suggest that the header is wrong.
size_t BytesOfElements(const Source& source, const NpyHeader& header, const StoredType& type) {
  const std::string promise = Cat("the header promises the shape ", ToString(header.shape));
  if (!Fits({type.dtype, header.shape})) source.Refuse(promise, ", which no file can hold");
  const size_t bytes = Product(header.shape) * type.size;
  const std::string_view data = header.data;
  if (bytes == data.size() || (bytes < data.size() && data.substr(bytes).starts_with(kNpyMagic))) {
    return bytes;
  }
  source.Refuse(promise, ", which takes ", bytes, " bytes, but ", data.size(), " follow");
}

// Walks the array in row-major order, and the file in its own.
void ConvertAll(const NpyHeader& header, const StoredType& type, Array& array) {
  const int64_t count = array.spec.elements();
  const Shape shape = header.fortran_order ? header.shape : Shape{count};
  Shape steps(shape.size(), type.size);
  for (size_t axis = 1; axis < shape.size(); ++axis)
    steps[axis] = steps[axis - 1] * shape[axis - 1];
  Shape index(shape.size());
  const bool swap = header.descr.starts_with('>');
  const int64_t size = SizeOf(type.dtype);
  for (int64_t k = 0, offset = 0; k < count; ++k) {
    type.convert(&header.data[offset], swap, array.data.get() + (k * size));
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += steps[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= steps[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

Found ReadNpy(const Source& source) {
  const NpyHeader header = ParseNpyHeader(source);
  const StoredType& type = TypeOf(source, header.descr);
  const size_t bytes = BytesOfElements(source, header, type);
  Array array = Allocate(source, {type.dtype, header.shape});
  if (type.kept_as_is && !header.fortran_order && !header.descr.starts_with('>')) {
    std::ranges::copy(header.data.substr(0, bytes), reinterpret_cast<char*>(array.data.get()));
  } else {
    ConvertAll(header, type, array);
  }
  if (bytes == header.data.size()) return {array};
  return {array, {Cat(source.name, ": it holds several arrays, and only the first is read")}};
}

void WriteNpy(const ArrayView& array, const Sink& sink) {
  sink(FormatNpyHeader(array.spec));
  sink({reinterpret_cast<const char*>(array.data), static_cast<size_t>(array.spec.bytes())});
}

}  // namespace linalgd::formats
