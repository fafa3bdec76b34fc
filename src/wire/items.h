// Reads the `items` of a step's operands, which make it a batch of mixed sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "linalgd/v1/tensor.pb.h"
#include "ops/mixed.h"

namespace linalgd::wire {

// It points into `tensor`.
std::optional<ItemSizes> ItemsOf(const v1::Tensor& tensor);
// Throws Error if the operand has `items`.
void RefuseItems(std::string_view name, const v1::Tensor& tensor);

// Holds all steps of a call to the limits on items and their shapes.
class ItemCount {
 public:
  // Throws Error.
  void Add(const Mix& mix);

 private:
  int64_t items_ = 0;
  int64_t shapes_ = 0;
};

}  // namespace linalgd::wire
