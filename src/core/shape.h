// Shapes and their checked arithmetic.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace linalgd {

inline constexpr int kMaxRank = 16;

using Shape = std::vector<int64_t>;

struct TensorSpec {
  DType dtype = DType::kNone;  // kNone for an operand that is absent.
  Shape shape;

  bool present() const { return dtype != DType::kNone; }
  // These two need a shape that passes Fits().
  int64_t elements() const;
  int64_t bytes() const { return elements() * SizeOf(dtype); }
};

// Whether the axes that are not 0 describe less than 2^60 bytes. Then no product of axes
// overflows, and neither does a sum over the tensors of a call.
bool Fits(const TensorSpec& tensor);

int64_t Product(std::span<const int64_t> axes);

// NumPy's broadcast of two shapes, if there is one.
std::optional<Shape> Broadcast(const Shape& first, const Shape& second);

// The index, axis by axis, of an element that is counted in row-major order.
Shape Unravel(int64_t flat, const Shape& shape);

// "(2, 3)".
std::string ToString(const Shape& shape);

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

// Tensors start at multiples of this, which suits every device and library.
inline constexpr int64_t kAlignment = 256;

constexpr int64_t Aligned(int64_t bytes) { return CeilDiv(bytes, kAlignment) * kAlignment; }

// A pipeline may have thousands of tensors that each pass Fits(). Their sum stops at a size that
// no budget reaches, and of which a few can still be added.
constexpr int64_t SumOfSizes(int64_t so_far, int64_t next) {
  return std::min(so_far + next, int64_t{1} << 61);
}

}  // namespace linalgd
