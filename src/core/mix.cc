#include "core/mix.h"

#include <algorithm>
#include <utility>

namespace linalgd {
namespace {

int64_t LongestSide(const ItemShape& shape) { return std::max(shape[0].rows, shape[0].cols); }

}  // namespace

Mix::Mix(std::vector<ItemShape> shapes, std::vector<uint16_t> items)
    : shapes_(std::move(shapes)),
      items_(std::move(items)),
      starts_(items_.size() + 1),
      longest_(std::ranges::max_element(shapes_, {}, LongestSide) - shapes_.begin()) {
  for (int64_t item = 0; item < count(); ++item) {
    for (int tensor = 0; tensor < kTensors; ++tensor)
      starts_[item + 1].at(tensor) = starts_[item].at(tensor) + ShapeOf(item).at(tensor).bytes();
  }
}

int64_t Mix::heap_bytes() const {
  return static_cast<int64_t>(shapes().size_bytes() + items().size_bytes() +
                              std::span(starts_).size_bytes());
}

Problem Mix::Flat(const Kind& kind) const {
  ItemShape columns;
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const DType dtype = shapes_[0].at(tensor).dtype;
    if (dtype != DType::kNone)
      columns.at(tensor) = {dtype, starts_.back().at(tensor) / SizeOf(dtype), 1};
  }
  return DenseProblem(kind, columns, 1);
}

Mix Mix::Slice(int64_t begin, int64_t count) const {
  std::vector<int> numbers(shapes_.size(), -1);
  std::vector<ItemShape> shapes;
  std::vector<uint16_t> sliced;
  sliced.reserve(count);
  for (const uint16_t shape : items().subspan(begin, count)) {
    if (numbers[shape] < 0) {
      numbers[shape] = static_cast<int>(shapes.size());
      shapes.push_back(shapes_[shape]);
    }
    sliced.push_back(static_cast<uint16_t>(numbers[shape]));
  }
  return {std::move(shapes), std::move(sliced)};
}

bool HasElements(const ItemShape& shape) {
  return std::ranges::any_of(std::span(shape).first(kInfoTensor),
                             [](const MatrixSpec& matrix) { return matrix.bytes() > 0; });
}

}  // namespace linalgd
