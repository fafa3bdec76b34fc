// The array steps of arrays.proto, as requests for Client::Run() or Pipeline::Add(). Each has the
// output `result`. A `dtype` converts that, and by default it keeps its own type.
#pragma once

#include <cstdint>
#include <vector>

#include "linalgd/request.h"

namespace linalgd {

// Elements of a tensor, picked without a copy. An axis of -1 is the last. The methods throw
// std::invalid_argument.
class Strided {
 public:
  // No operand.
  Strided() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): most operands are whole tensors.
  Strided(Tensor tensor);

  // `count` entries along an axis, from `first` on and `step` apart. The step may be negative.
  Strided Slice(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  // Exchanges two axes.
  Strided Transposed(int first = -2, int second = -1) const;
  // That of the last two axes, as the last axis.
  Strided Diagonal() const;
  // As in NumPy.
  Strided BroadcastTo(const Tensor::Axes& shape) const;

  const Tensor& tensor() const { return tensor_; }
  const v1::View& view() const { return view_; }

 private:
  int Axis(int given) const;

  Tensor tensor_;
  v1::View view_;
};

namespace op {

inline constexpr v1::DType kOwnType = v1::DTYPE_UNSPECIFIED;

Request Map(v1::MapFunction function, const Strided& a, const Strided& b = {},
            const Strided& c = {}, v1::DType dtype = kOwnType);
// Makes a tensor of a view.
Request Copy(const Strided& a, v1::DType dtype = kOwnType);
Request Reduce(v1::Reduction reduction, const Strided& a, const std::vector<int64_t>& axes,
               double correction = 0, v1::DType dtype = kOwnType);
Request Scan(v1::Reduction reduction, const Strided& a, int64_t axis, v1::DType dtype = kOwnType);
// It has the output `indices` too.
Request Sort(const Strided& a, int64_t axis = -1, bool descending = false);
Request Take(const Strided& a, const Strided& indices, int64_t axis);
Request Put(const Strided& a, const Strided& indices, const Strided& values, int64_t axis);
// A copy of the whole tensor of `target`, with `values` in the places that `target` picks.
Request Assign(const Strided& target, const Strided& values);
Request Join(int64_t axis, const Strided& a, const Strided& b, const Strided& c = {},
             v1::DType dtype = kOwnType);
Request Arange(int64_t count, v1::DType dtype = kOwnType);

}  // namespace op
}  // namespace linalgd
