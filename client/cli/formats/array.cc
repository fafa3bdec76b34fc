#include "client/cli/formats/array.h"

#include <cstdlib>
#include <utility>

namespace linalgd::formats {

Number ArrayView::At(int64_t index) const {
  switch (spec.dtype) {
    case DType::kFloat32:
      return reinterpret_cast<const float*>(data)[index];
    case DType::kFloat64:
      return reinterpret_cast<const double*>(data)[index];
    case DType::kComplex64:
      return reinterpret_cast<const std::complex<float>*>(data)[index];
    case DType::kComplex128:
      return reinterpret_cast<const Number*>(data)[index];
    default:
      return reinterpret_cast<const int32_t*>(data)[index];
  }
}

void Array::Set(int64_t index, Number value) {
  if (IsComplex(spec.dtype)) {
    reinterpret_cast<Number*>(data.get())[index] = value;
  } else {
    reinterpret_cast<double*>(data.get())[index] = value.real();
  }
}

Array Allocate(const Source& source, TensorSpec spec) {
  const std::string what = Cat("a ", Name(spec.dtype), " array of shape ", ToString(spec.shape));
  if (!Fits(spec)) source.Refuse(what, " is too large for any memory");
  const std::string needs = Cat(what, " needs ", FormatBytes(spec.bytes()), " of memory");
  if (spec.bytes() > source.memory) {
    source.Refuse(needs, ", but there is room for only ", FormatBytes(source.memory));
  }
  auto* zeros = static_cast<std::byte*>(std::calloc(spec.bytes() + 1, 1));
  if (zeros == nullptr) source.Refuse(needs, ", which the system refuses");
  return {std::move(spec), {zeros, std::free}};
}

}  // namespace linalgd::formats
