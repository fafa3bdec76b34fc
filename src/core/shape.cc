#include "core/shape.h"

#include <functional>
#include <numeric>

#include "base/text.h"

namespace linalgd {

int64_t TensorSpec::elements() const { return Product(shape); }

bool Fits(const TensorSpec& tensor) {
  constexpr int64_t kMostBytes = int64_t{1} << 60;
  int64_t bytes = SizeOf(tensor.dtype);
  for (const int64_t axis : tensor.shape) {
    if (axis != 0 && __builtin_mul_overflow(bytes, axis, &bytes)) return false;
  }
  return bytes < kMostBytes;
}

int64_t Product(std::span<const int64_t> axes) {
  return std::accumulate(axes.begin(), axes.end(), int64_t{1}, std::multiplies<>());
}

std::optional<Shape> Broadcast(const Shape& first, const Shape& second) {
  const bool first_is_longer = first.size() >= second.size();
  Shape result = first_is_longer ? first : second;
  const Shape& shorter = first_is_longer ? second : first;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      return std::nullopt;
    }
  }
  return result;
}

Shape Unravel(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

std::string ToString(const Shape& shape) { return Cat('(', Join(shape, ", "), ')'); }

}  // namespace linalgd
