#include "ops/conversion.h"

#include <algorithm>

#include "ops/planner.h"

namespace linalgd {

bool Widens(DType from, DType to) {
  if (to == DType::kInt32 || (IsComplex(from) && !IsComplex(to))) return false;
  return RealOf(to) == DType::kFloat64 || RealOf(from) == DType::kFloat32;
}

Plan PlanConversion(const TensorSpec& tensor, DType to) {
  static const Operation kOfNumbers{Op::kConvert, "convert", {{"a"}}, nullptr};
  static const Operation kOfIntegers{Op::kConvert, "convert", {{"a", Role::kPivots}}, nullptr};
  Planner call(tensor.dtype == DType::kInt32 ? kOfIntegers : kOfNumbers, {tensor}, {});
  const int axes = std::min(static_cast<int>(tensor.shape.size()), 2);
  const Shape matrix(tensor.shape.end() - axes, tensor.shape.end());
  call.Declare(0, axes, {Product(matrix), 1});
  call.Output("a", to, matrix);
  return std::move(call).Finish();
}

}  // namespace linalgd
