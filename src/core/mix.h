// A batch of mixed sizes. Its items lie one after another in each tensor. So to all that only moves
// bytes, it is a Problem with a batch of one in which each tensor is one column.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/problem.h"

namespace linalgd {

// In all steps of one call.
inline constexpr int64_t kMostMixedItems = 1 << 16;
inline constexpr int64_t kMostMixedShapes = 1 << 14;

// What one item has in each tensor.
using ItemShape = PerTensor<MatrixSpec>;

class Mix {
 public:
  // `items` has the number of each item's shape. There is one at least, and no tensor's size
  // overflows.
  Mix(std::vector<ItemShape> shapes, std::vector<uint16_t> items);

  int64_t count() const { return std::ssize(items_); }
  std::span<const ItemShape> shapes() const { return shapes_; }
  std::span<const uint16_t> items() const { return items_; }
  const ItemShape& ShapeOf(int64_t item) const { return shapes_[items_[item]]; }
  // The bytes before an item in each tensor. After the last item, those of the whole.
  const PerTensor<int64_t>& StartOf(int64_t item) const { return starts_[item]; }
  // The shape whose first operand has the longest side.
  const ItemShape& Longest() const { return shapes_[longest_]; }
  int64_t heap_bytes() const;

  // The whole as one column in each tensor, with the operation and the options of `kind`.
  Problem Flat(const Kind& kind) const;
  // These items, with only the shapes that they have.
  Mix Slice(int64_t begin, int64_t count) const;

 private:
  std::vector<ItemShape> shapes_;
  std::vector<uint16_t> items_;
  std::vector<PerTensor<int64_t>> starts_;
  size_t longest_;
};

// So many items of one shape, with the operation and the options of `kind`.
inline Problem DenseProblem(const Kind& kind, const ItemShape& shape, int64_t count) {
  return {{.op = kind.op, .options = kind.options, .matrices = shape}, Batch::Dense(count)};
}

// False for an item that has nothing to read, and nothing to write but an `info` of 0.
bool HasElements(const ItemShape& shape);

}  // namespace linalgd
