#include "ops/conversion.h"

#include <algorithm>

#include "ops/array_plans.h"

namespace linalgd {

bool Widens(DType from, DType to) {
  if (!IsScalar(to) || (IsComplex(from) && !IsComplex(to))) return false;
  return RealOf(to) == DType::kFloat64 || RealOf(from) == DType::kFloat32 || SizeOf(from) <= 2;
}

DType Promoted(std::span<const DType> dtypes) {
  const auto any = [&](auto test) { return std::ranges::any_of(dtypes, test); };
  if (any(IsFloating)) {
    const bool wide = any([](DType dtype) { return !Widens(dtype, DType::kComplex64); });
    const DType real = wide ? DType::kFloat64 : DType::kFloat32;
    return any(IsComplex) ? ComplexOf(real) : real;
  }
  if (any([](DType dtype) { return SizeOf(dtype) == 8 || dtype == DType::kUint32; })) {
    return DType::kInt64;
  }
  return any([](DType dtype) { return dtype != DType::kBool; }) ? DType::kInt32 : DType::kBool;
}

Plan PlanConversion(const Viewed& operand, DType to) {
  return PlanMap(Function::kCopy, {operand}, to);
}

Plan PlanPivotConversion(const Viewed& operand) {
  return PlanMap(Function::kToPivot, {operand}, DType::kInt32);
}

}  // namespace linalgd
