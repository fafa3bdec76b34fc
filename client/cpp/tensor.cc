#include "linalgd/tensor.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "client/cpp/remote.h"
#include "core/shape.h"
#include "ops/conversion.h"

namespace linalgd {
namespace {

template <class Visit>
Tensor VisitType(v1::DType dtype, Visit visit) {
  if (dtype == v1::DTYPE_COMPLEX64) return visit(std::complex<float>());
  if (dtype == v1::DTYPE_COMPLEX128) return visit(std::complex<double>());
  return dtype == v1::DTYPE_BOOL ? visit(bool()) : VisitPlain(static_cast<DType>(dtype), visit);
}

void CheckShape(v1::DType dtype, const Tensor::Axes& shape, int64_t bytes) {
  const TensorSpec spec{static_cast<DType>(dtype), shape};
  if (std::ranges::any_of(shape, [](int64_t axis) { return axis < 0; }) || !Fits(spec) ||
      spec.bytes() != bytes) {
    throw std::invalid_argument(Cat("a tensor of shape ", ToString(shape), " cannot have ",
                                    bytes / SizeOf(spec.dtype), " elements"));
  }
}

}  // namespace

Tensor::Tensor(v1::DType dtype, Axes shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  if (dtype == v1::DTYPE_UNSPECIFIED || !v1::DType_IsValid(dtype)) {
    throw std::invalid_argument(
        "a tensor holds float, double, their std::complex, bool or integers");
  }
  CheckShape(dtype, shape_, std::ssize(bytes));
}

std::string Tensor::handle() const { return remote_ && remote_->replica ? remote_->name : ""; }

Tensor Tensor::Reshape(Axes shape) const {
  if (!*this) throw std::invalid_argument("there is no tensor to reshape");
  CheckShape(dtype_, shape, TensorSpec{static_cast<DType>(dtype_), shape_}.bytes());
  Tensor view = *this;
  view.shape_ = std::move(shape);
  return view;
}

void Tensor::Require(v1::DType dtype) const {
  if (remote_)
    throw std::invalid_argument("the elements are on the server: download or fetch them");
  if (dtype == dtype_) return;
  throw std::invalid_argument(Cat("the tensor holds ", Name(static_cast<DType>(dtype_)), ", not ",
                                  Name(static_cast<DType>(dtype))));
}

Tensor Tensor::As(v1::DType dtype) const {
  if (dtype == dtype_) return *this;
  if (remote_) {
    if (Widens(static_cast<DType>(dtype_), static_cast<DType>(dtype)))
      return {dtype, shape_, remote_};
    throw std::invalid_argument(Cat("a tensor on the server holds ",
                                    Name(static_cast<DType>(dtype_)), " and cannot be narrowed to ",
                                    Name(static_cast<DType>(dtype))));
  }
  if (dtype < v1::DTYPE_FLOAT32 || dtype > v1::DTYPE_COMPLEX128) {
    throw std::invalid_argument("a tensor can be converted only to a floating-point type");
  }
  if (IsHalf(static_cast<DType>(dtype_))) {
    throw std::invalid_argument("only the server converts 16-bit floats: use op::Copy()");
  }
  return VisitType(dtype_, [&]<class From>(From) {
    const auto convert = [&]<class To>(To) {
      std::vector<To> converted(values<From>().size());
      std::ranges::transform(values<From>(), converted.begin(), [](From value) {
        if constexpr (std::is_arithmetic_v<To>)
          return To(std::real(value));
        else
          return To(std::real(value), std::imag(value));
      });
      return Tensor(shape_, std::move(converted));
    };
    if (dtype == v1::DTYPE_FLOAT32) return convert(float());
    if (dtype == v1::DTYPE_FLOAT64) return convert(double());
    return dtype == v1::DTYPE_COMPLEX64 ? convert(std::complex<float>())
                                        : convert(std::complex<double>());
  });
}

}  // namespace linalgd
