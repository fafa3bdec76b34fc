#include "linalgd/tensor.h"

#include <algorithm>
#include <stdexcept>

#include "core/shape.h"
#include "core/text.h"

namespace linalgd {
namespace {

template <class Visit>
Tensor VisitType(v1::DType dtype, Visit visit) {
  switch (dtype) {
    case v1::DTYPE_FLOAT32:
      return visit(float());
    case v1::DTYPE_FLOAT64:
      return visit(double());
    case v1::DTYPE_COMPLEX64:
      return visit(std::complex<float>());
    case v1::DTYPE_COMPLEX128:
      return visit(std::complex<double>());
    default:
      return visit(int32_t());
  }
}

template <class To>
To Narrowed(std::complex<double> value) {
  if constexpr (std::is_arithmetic_v<To>) {
    return static_cast<To>(value.real());
  } else {
    return To(value);
  }
}

}  // namespace

Tensor::Tensor(v1::DType dtype, Axes shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  if (dtype == v1::DTYPE_UNSPECIFIED || !v1::DType_IsValid(dtype)) {
    throw std::invalid_argument("a tensor holds float, double, their std::complex, or int32_t");
  }
  const TensorSpec spec{static_cast<DType>(dtype), shape_};
  if (std::ranges::any_of(shape_, [](int64_t axis) { return axis < 0; }) || !Fits(spec) ||
      spec.bytes() != std::ssize(bytes)) {
    throw std::invalid_argument(Cat("a tensor of shape ", ToString(shape_), " cannot have ",
                                    std::ssize(bytes) / SizeOf(spec.dtype), " elements"));
  }
}

void Tensor::Require(v1::DType dtype) const {
  if (dtype == dtype_) return;
  throw std::invalid_argument(Cat("the tensor holds ", Name(static_cast<DType>(dtype_)), ", not ",
                                  Name(static_cast<DType>(dtype))));
}

Tensor Tensor::As(v1::DType dtype) const {
  if (dtype == dtype_) return *this;
  if (dtype < v1::DTYPE_FLOAT32 || dtype > v1::DTYPE_COMPLEX128) {
    throw std::invalid_argument("a tensor can be converted only to a floating-point type");
  }
  return VisitType(dtype_, [&]<class From>(From) {
    return VisitType(dtype, [&]<class To>(To) {
      std::vector<To> converted(values<From>().size());
      std::ranges::transform(values<From>(), converted.begin(),
                             [](From value) { return Narrowed<To>(std::complex<double>(value)); });
      return Tensor(shape_, std::move(converted));
    });
  });
}

}  // namespace linalgd
