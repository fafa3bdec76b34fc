// Elements of any type, read and written as one of the six types in which array steps compute.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backend/scalar.h"

namespace linalgd::arrays {

// A floating number of 16 bits, of which so many are its fraction.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kOne = 1 << kFraction;
  static constexpr int kInfinity = 0x8000 - kOne;

  uint16_t bits;

  // To the nearest, or the even one of two. A fraction that rounds up carries into the exponent.
  LINALGD_HD static Half Of(double x) {
    const double size = std::abs(x);
    int magnitude = std::isnan(x) ? kInfinity + (kOne / 2) : kInfinity;
    if (size < std::ldexp(2.0, kBias)) {
      const int exponent = size < std::ldexp(1.0, 1 - kBias) ? 1 - kBias : std::ilogb(size);
      magnitude = ((exponent + kBias - 1) * kOne) +
                  static_cast<int>(std::rint(std::ldexp(size, kFraction - exponent)));
    }
    return {static_cast<uint16_t>(magnitude | (std::signbit(x) ? 0x8000 : 0))};
  }

  LINALGD_HD float Widened() const {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude / kOne, 1);
    const int digits = magnitude - ((exponent - 1) * kOne);
    float size = std::ldexp(static_cast<float>(digits), exponent - kBias - kFraction);
    if (magnitude == kInfinity) size = std::numeric_limits<float>::infinity();
    if (magnitude > kInfinity) size = std::numeric_limits<float>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -size : size;
  }
};

// A byte that came from a caller may be neither 0 nor 1, which a C++ bool must be.
struct Truth {
  uint8_t byte;
};

template <class T>
inline constexpr bool kIsHalf = false;
template <int kFraction>
inline constexpr bool kIsHalf<Half<kFraction>> = true;

// As arrays.proto says of a step's `dtype`.
template <class To, class From>
LINALGD_HD To Cast(From x) {
  if constexpr (std::is_same_v<From, Truth>) {
    return Cast<To>(x.byte != 0 ? 1 : 0);
  } else if constexpr (kIsHalf<From>) {
    return Cast<To>(x.Widened());
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {static_cast<uint8_t>(Re(x) != 0 || Im(x) != 0)};
  } else if constexpr (kIsHalf<To>) {
    return To::Of(static_cast<double>(Re(x)));
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    constexpr To kLowest = std::numeric_limits<To>::min();
    constexpr To kHighest = std::numeric_limits<To>::max();
    if (std::isnan(Re(x))) return 0;
    if (Re(x) >= static_cast<Real<From>>(kHighest)) return kHighest;
    return Re(x) <= static_cast<Real<From>>(kLowest) ? kLowest : static_cast<To>(Re(x));
  } else {
    return Convert<To>(x);
  }
}

// Calls `visit` with a value of the type in which a dtype lies in memory.
template <class Visit>
LINALGD_HD void VisitStored(DType dtype, Visit visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return visit(Truth());
    case DType::kFloat16: return visit(Half<10>());
    case DType::kBfloat16: return visit(Half<7>());
    case DType::kComplex64: return visit(Complex<float>());
    case DType::kComplex128: return visit(Complex<double>());
    default: return VisitPlain(dtype, visit);
  }
  // clang-format on
}

// Calls `visit` with a value of the type in which a step of this dtype computes.
template <class Visit>
void VisitComputed(DType dtype, Visit visit) {
  if (IsScalar(dtype)) return VisitScalar(dtype, visit);
  if (IsHalf(dtype)) return visit(float());
  if (SizeOf(dtype) == 8 || dtype == DType::kUint32) return visit(int64_t());
  visit(int32_t());
}

template <class T>
inline constexpr DType kDTypeOf =
    std::is_integral_v<T>
        ? (sizeof(T) == 4 ? DType::kInt32 : DType::kInt64)
        : Pick<T>(DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128);

// Neighbours along an axis, which one thread moves at once.
template <class T, int kCount>
struct alignas(std::min<size_t>(sizeof(T) * kCount, 16)) Neighbours {
  T at[kCount];
};

// visit(k) for each k below `count`. On a GPU the loop is unrolled, so a run stays in registers.
template <int kCount, class Visit>
LINALGD_HD void ForEachOfRun(int count, Visit visit) {
  LINALGD_UNROLL(kCount)
  for (int k = 0; k < kCount; ++k) {
    if (k < count) visit(k);
  }
}

// One of a step's tensors.
struct Elements {
  std::byte* data = nullptr;
  DType dtype = DType::kNone;

  template <class T>
  LINALGD_HD T* As() const {
    return reinterpret_cast<T*>(data);
  }

  // Only the first `count` >= 1 exist, and only they are read.
  template <class T, int kCount>
  LINALGD_HD Neighbours<T, kCount> Load(int64_t first, int64_t step, int count) const {
    using Run = Neighbours<T, kCount>;
    if (dtype != kDTypeOf<T>) return LoadCast<T, kCount>(*this, first, step, count);
    const T* from = As<T>() + first;
    if (IsWhole<Run>(from, step, count == kCount)) return *reinterpret_cast<const Run*>(from);
    Run run;
    for (int k = 0; k < kCount; ++k) run.at[k] = from[k < count ? k * step : 0];
    return run;
  }

  template <class T, int kCount>
  LINALGD_HD void Store(int64_t first, int64_t step, int count, Neighbours<T, kCount> run) const {
    using Run = Neighbours<T, kCount>;
    if (dtype != kDTypeOf<T>) return StoreCast(*this, first, step, count, run);
    T* to = As<T>() + first;
    if (IsWhole<Run>(to, step, count == kCount)) {
      *reinterpret_cast<Run*>(to) = run;
      return;
    }
    ForEachOfRun<kCount>(count, [&](int k) { to[k * step] = run.at[k]; });
  }

  template <class T>
  LINALGD_HD T Get(int64_t place) const {
    return Load<T, 1>(place, 1, 1).at[0];
  }
  template <class T>
  LINALGD_HD void Set(int64_t place, T value) const {
    Store<T, 1>(place, 1, 1, {{value}});
  }

  // Copies the bits of an element of `from`, which has the same type.
  LINALGD_HD void Take(int64_t place, Elements from, int64_t source) const {
    VisitStored(dtype,
                [&]<class Stored>(Stored) { As<Stored>()[place] = from.As<Stored>()[source]; });
  }

 private:
  template <class Run>
  LINALGD_HD static bool IsWhole(const void* address, int64_t step, bool full) {
    return step == 1 && full && reinterpret_cast<uintptr_t>(address) % alignof(Run) == 0;
  }

  // These two stay out of line, or each use would compile every conversion again.
  template <class T, int kCount>
  LINALGD_HD LINALGD_NOINLINE static Neighbours<T, kCount> LoadCast(Elements from, int64_t first,
                                                                    int64_t step, int count) {
    Neighbours<T, kCount> run;
    VisitStored(from.dtype, [&]<class Stored>(Stored) {
      for (int k = 0; k < kCount; ++k) {
        run.at[k] = Cast<T>(from.As<Stored>()[first + (k < count ? k * step : 0)]);
      }
    });
    return run;
  }

  template <class T, int kCount>
  LINALGD_HD LINALGD_NOINLINE static void StoreCast(Elements to, int64_t first, int64_t step,
                                                    int count, Neighbours<T, kCount> run) {
    VisitStored(to.dtype, [&]<class Stored>(Stored) {
      ForEachOfRun<kCount>(
          count, [&](int k) { to.As<Stored>()[first + (k * step)] = Cast<Stored>(run.at[k]); });
    });
  }
};

}  // namespace linalgd::arrays
