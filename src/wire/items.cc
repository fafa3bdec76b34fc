#include "wire/items.h"

#include "core/error.h"

namespace linalgd::wire {

std::optional<ItemSizes> ItemsOf(const v1::Tensor& tensor) {
  if (!tensor.has_items()) return std::nullopt;
  return ItemSizes{tensor.items().rows(), tensor.items().columns()};
}

void RefuseItems(std::string_view name, const v1::Tensor& tensor) {
  if (tensor.has_items())
    Reject('`', name, "` has `items`, which only an operation on matrices takes");
}

void ItemCount::Add(const Mix& mix) {
  items_ += mix.count();
  shapes_ += std::ssize(mix.shapes());
  if (items_ > kMostMixedItems || shapes_ > kMostMixedShapes) {
    Reject("the steps so far have ", items_, " items of ", shapes_,
           " distinct shapes; a call may have ", kMostMixedItems, " of ", kMostMixedShapes);
  }
}

}  // namespace linalgd::wire
