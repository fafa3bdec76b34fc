#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "linalgd/v1/tensor.pb.h"

namespace linalgd {

template <class T>
inline constexpr v1::DType kDTypeOf = v1::DTYPE_UNSPECIFIED;
template <>
inline constexpr v1::DType kDTypeOf<float> = v1::DTYPE_FLOAT32;
template <>
inline constexpr v1::DType kDTypeOf<double> = v1::DTYPE_FLOAT64;
template <>
inline constexpr v1::DType kDTypeOf<std::complex<float>> = v1::DTYPE_COMPLEX64;
template <>
inline constexpr v1::DType kDTypeOf<std::complex<double>> = v1::DTYPE_COMPLEX128;
template <>
inline constexpr v1::DType kDTypeOf<int32_t> = v1::DTYPE_INT32;
template <>
inline constexpr v1::DType kDTypeOf<bool> = v1::DTYPE_BOOL;
template <>
inline constexpr v1::DType kDTypeOf<int64_t> = v1::DTYPE_INT64;
template <>
inline constexpr v1::DType kDTypeOf<int8_t> = v1::DTYPE_INT8;
template <>
inline constexpr v1::DType kDTypeOf<int16_t> = v1::DTYPE_INT16;
template <>
inline constexpr v1::DType kDTypeOf<uint8_t> = v1::DTYPE_UINT8;
template <>
inline constexpr v1::DType kDTypeOf<uint16_t> = v1::DTYPE_UINT16;
template <>
inline constexpr v1::DType kDTypeOf<uint32_t> = v1::DTYPE_UINT32;
template <>
inline constexpr v1::DType kDTypeOf<uint64_t> = v1::DTYPE_UINT64;

namespace detail {
class Remote;
}  // namespace detail

// A dense row-major array that does not change. Copies share their elements. Those may be on the
// server: a resident tensor, which is released when its last copy is destroyed, or an output in a
// Pipeline. The constructors, values(), Reshape() and As() throw std::invalid_argument.
class Tensor {
 public:
  using Axes = std::vector<int64_t>;

  // No tensor: an optional operand that is left out.
  Tensor() = default;

  template <class T>
  Tensor(Axes shape, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    *this = Tensor(kDTypeOf<T>, std::move(shape), std::as_bytes(std::span(*owner)), owner);
  }

  // The elements stay the caller's, and must last until the calls that use them have ended. Sending
  // a view costs one more copy than sending a tensor that has an owner.
  template <class T>
  static Tensor View(Axes shape, std::span<const T> values) {
    return {kDTypeOf<T>, std::move(shape), std::as_bytes(values), nullptr};
  }

  // `owner` keeps the bytes alive, and may be kept a little longer than a call lasts. This is the
  // way to make a tensor of 16-bit floats.
  Tensor(v1::DType dtype, Axes shape, std::span<const std::byte> bytes,
         std::shared_ptr<const void> owner);

  // For the client's own use.
  Tensor(v1::DType dtype, Axes shape, std::shared_ptr<const detail::Remote> remote)
      : dtype_(dtype), shape_(std::move(shape)), remote_(std::move(remote)) {}
  const std::shared_ptr<const detail::Remote>& remote() const { return remote_; }

  explicit operator bool() const { return dtype_ != v1::DTYPE_UNSPECIFIED; }
  v1::DType dtype() const { return dtype_; }
  const Axes& shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  template <class T>
  std::span<const T> values() const {
    Require(kDTypeOf<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  // Empty unless it is resident.
  std::string handle() const;

  // The same elements, wherever they are.
  Tensor Reshape(Axes shape) const;
  // In one of the four floating-point types, of which a real one drops imaginary parts. A tensor of
  // 16-bit floats needs op::Copy(). One on the server can only be widened, which happens in each
  // operation that uses it.
  Tensor As(v1::DType dtype) const;

 private:
  void Require(v1::DType dtype) const;

  v1::DType dtype_ = v1::DTYPE_UNSPECIFIED;
  Axes shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const detail::Remote> remote_;
};

}  // namespace linalgd
