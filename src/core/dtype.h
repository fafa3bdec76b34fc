#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace linalgd {

// The numbers are those of linalgd.v1.DType.
enum class DType : uint8_t { kNone, kFloat32, kFloat64, kComplex64, kComplex128, kInt32 };

constexpr std::string_view Name(DType dtype) {
  constexpr std::array kNames = {"none", "float32", "float64", "complex64", "complex128", "int32"};
  return kNames.at(static_cast<size_t>(dtype));
}

constexpr int64_t SizeOf(DType dtype) {
  constexpr std::array kSizes = {0, 4, 8, 8, 16, 4};
  return kSizes.at(static_cast<size_t>(dtype));
}

constexpr bool IsComplex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

// The type of one part of a complex number; any other type itself.
constexpr DType RealOf(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

constexpr DType ComplexOf(DType dtype) {
  return RealOf(dtype) == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
}

}  // namespace linalgd
