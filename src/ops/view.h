// A tensor's elements, seen in another shape. Everything here throws Error.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/shape.h"

namespace linalgd {

// As linalgd.v1.View. An axis of length 1 has the stride 0, and an empty view has only zeros.
struct View {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static View Dense(const Shape& shape);
  // Checks that a caller's view stays within a tensor of so many elements.
  static View Checked(std::string_view name, View given, int64_t elements);

  // `shape` must be a broadcast of its own.
  View BroadcastTo(const Shape& wider) const;
  // True only if it picks no element twice. It may be false of a view whose axes interleave.
  bool IsOneToOne() const;
  bool operator==(const View&) const = default;
};

// An operand of an array step.
struct Viewed {
  TensorSpec tensor;
  View view;

  bool present() const { return tensor.present(); }
  DType dtype() const { return tensor.dtype; }
  const Shape& shape() const { return view.shape; }
};

}  // namespace linalgd
