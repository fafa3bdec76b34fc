#include "ops/view.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "core/error.h"

namespace linalgd {

View View::Dense(const Shape& shape) {
  View view{shape, Shape(shape.size())};
  int64_t stride = Product(shape) == 0 ? 0 : 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    view.strides[axis] = shape[axis] == 1 ? 0 : stride;
  }
  return view;
}

View View::Checked(std::string_view name, View given, int64_t elements) {
  const auto refuse = [&](const auto&... what) { Reject("the view of `", name, "` ", what...); };
  const auto& [shape, strides, offset] = given;
  if (shape.size() > kMaxRank) refuse("has ", shape.size(), " axes; the most is ", kMaxRank);
  if (strides.size() != shape.size()) {
    refuse("has ", strides.size(), " `strides`; expected one for each axis of ", ToString(shape));
  }
  if (std::ranges::any_of(shape, [](int64_t axis) { return axis < 0; })) {
    refuse("has the shape ", ToString(shape), ", with a negative axis");
  }
  if (!Fits({DType::kComplex128, shape})) {
    Fail(Reason::kCallTooLarge, "the view of `", name, "` has the shape ", ToString(shape),
         ", whose size overflows");
  }
  if (Product(shape) == 0) return Dense(shape);

  // Each product has at most 120 bits.
  __extension__ using Wide = __int128;
  Wide lowest = offset;
  Wide highest = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += Wide{strides[axis]} * (shape[axis] - 1);
  }
  if (lowest < 0 || highest >= elements) {
    refuse("has the shape ", ToString(shape), ", the strides ", ToString(strides),
           " and the offset ", offset, ", and so leaves the ", elements, " elements of its tensor");
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) given.strides[axis] = 0;
  }
  return given;
}

View View::BroadcastTo(const Shape& wider) const {
  View view{wider, strides, offset};
  view.strides.insert(view.strides.begin(), wider.size() - shape.size(), 0);
  return view;
}

bool View::IsOneToOne() const {
  if (Product(shape) == 0) return true;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, length] : axes) {
    if (stride <= reach) return false;
    reach += stride * (length - 1);
  }
  return true;
}

}  // namespace linalgd
