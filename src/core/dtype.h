#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace linalgd {

// The numbers are those of linalgd.v1.DType.
enum class DType : uint8_t {
  kNone,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kInt32,
  kBool,
  kInt64,
  kFloat16,
  kBfloat16,
  kInt8,
  kInt16,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
};

constexpr std::string_view Name(DType dtype) {
  constexpr std::array kNames = {"none",  "float32", "float64", "complex64", "complex128", "int32",
                                 "bool",  "int64",   "float16", "bfloat16",  "int8",       "int16",
                                 "uint8", "uint16",  "uint32",  "uint64"};
  return kNames.at(static_cast<size_t>(dtype));
}

constexpr int64_t SizeOf(DType dtype) {
  constexpr std::array kSizes = {0, 4, 8, 8, 16, 4, 1, 8, 2, 2, 1, 2, 1, 2, 4, 8};
  return kSizes.at(static_cast<size_t>(dtype));
}

constexpr bool IsComplex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

// One of the four types in which matrices are factored.
constexpr bool IsScalar(DType dtype) {
  return dtype >= DType::kFloat32 && dtype <= DType::kComplex128;
}

constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }

constexpr bool IsFloating(DType dtype) { return IsScalar(dtype) || IsHalf(dtype); }

// The type of one part of a complex number; any other type itself.
constexpr DType RealOf(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

constexpr DType ComplexOf(DType dtype) {
  return RealOf(dtype) == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
}

// Calls `visit` with a value of the C++ type of a real type that is not a half. A bool is a byte.
template <class Visit>
constexpr auto VisitPlain(DType dtype, Visit visit) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return visit(float());
    case DType::kFloat64: return visit(double());
    case DType::kInt8: return visit(int8_t());
    case DType::kInt16: return visit(int16_t());
    case DType::kInt32: return visit(int32_t());
    case DType::kInt64: return visit(int64_t());
    case DType::kUint16: return visit(uint16_t());
    case DType::kUint32: return visit(uint32_t());
    case DType::kUint64: return visit(uint64_t());
    default: return visit(uint8_t());
  }
  // clang-format on
}

}  // namespace linalgd
