#include "linalgd/arrays.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "wire/array_steps.h"
#include "wire/fields.h"

namespace linalgd {
namespace {

v1::View ToMessage(const View& view) {
  v1::View message;
  message.mutable_shape()->Assign(view.shape.begin(), view.shape.end());
  message.mutable_strides()->Assign(view.strides.begin(), view.strides.end());
  message.set_offset(view.offset);
  return message;
}

// The request has its step already.
Request WithOperands(Request request,
                     std::initializer_list<std::pair<const char*, const Strided&>> operands) {
  for (const auto& [name, operand] : operands) {
    if (!operand.tensor()) continue;
    request.operands.emplace(name, operand.tensor());
    if (wire::ToView(operand.view()) == View::Dense(operand.tensor().shape())) continue;
    *wire::OperandIn(request.header, name).mutable_view() = operand.view();
  }
  return request;
}

}  // namespace

Strided::Strided(Tensor tensor)
    : tensor_(std::move(tensor)), view_(ToMessage(View::Dense(tensor_.shape()))) {}

int Strided::Axis(int given) const {
  const int rank = view_.shape_size();
  if (given >= -rank && given < rank) return given < 0 ? given + rank : given;
  throw std::invalid_argument(Cat("the axis ", given, " is out of range for ", rank, " axes"));
}

Strided Strided::Slice(int axis, int64_t first, int64_t count, int64_t step) const {
  axis = Axis(axis);
  const int64_t length = view_.shape(axis);
  // By division, so that nothing overflows.
  const int64_t room = first < 0 || first >= length ? -1 : step < 0 ? first : length - 1 - first;
  if (count < 0 || step == 0 || (count > 0 && (room < 0 || count - 1 > std::abs(room / step)))) {
    throw std::invalid_argument(Cat(count, " entries from ", first, " in steps of ", step,
                                    " do not lie in an axis of length ", length));
  }
  Strided slice = *this;
  slice.view_.set_shape(axis, count);
  slice.view_.set_strides(axis, count > 1 ? view_.strides(axis) * step : 0);
  if (count > 0) slice.view_.set_offset(view_.offset() + (first * view_.strides(axis)));
  return slice;
}

Strided Strided::Transposed(int first, int second) const {
  Strided turned = *this;
  turned.view_.mutable_shape()->SwapElements(Axis(first), Axis(second));
  turned.view_.mutable_strides()->SwapElements(Axis(first), Axis(second));
  return turned;
}

Strided Strided::Diagonal() const {
  const int rows = Axis(-2);
  Strided diagonal = *this;
  diagonal.view_.set_shape(rows, std::min(view_.shape(rows), view_.shape(rows + 1)));
  diagonal.view_.set_strides(rows, view_.strides(rows) + view_.strides(rows + 1));
  diagonal.view_.mutable_shape()->RemoveLast();
  diagonal.view_.mutable_strides()->RemoveLast();
  return diagonal;
}

Strided Strided::BroadcastTo(const Tensor::Axes& shape) const {
  const View own = wire::ToView(view_);
  if (Broadcast(own.shape, shape) != shape) {
    throw std::invalid_argument(
        Cat(ToString(own.shape), " does not broadcast to ", ToString(shape)));
  }
  Strided wider = *this;
  wider.view_ = ToMessage(own.BroadcastTo(shape));
  return wider;
}

namespace op {

Request Map(v1::MapFunction function, const Strided& a, const Strided& b, const Strided& c,
            v1::DType dtype) {
  Request request;
  v1::Map& step = *request.header.mutable_map();
  step.set_function(function);
  step.set_dtype(dtype);
  return WithOperands(std::move(request), {{"a", a}, {"b", b}, {"c", c}});
}

Request Copy(const Strided& a, v1::DType dtype) {
  return Map(v1::MAP_FUNCTION_COPY, a, {}, {}, dtype);
}

Request Reduce(v1::Reduction reduction, const Strided& a, const std::vector<int64_t>& axes,
               double correction, v1::DType dtype) {
  Request request;
  v1::Reduce& step = *request.header.mutable_reduce();
  step.set_reduction(reduction);
  step.mutable_axes()->Assign(axes.begin(), axes.end());
  step.set_correction(correction);
  step.set_dtype(dtype);
  return WithOperands(std::move(request), {{"a", a}});
}

Request Scan(v1::Reduction reduction, const Strided& a, int64_t axis, v1::DType dtype) {
  Request request;
  v1::Scan& step = *request.header.mutable_scan();
  step.set_reduction(reduction);
  step.set_axis(axis);
  step.set_dtype(dtype);
  return WithOperands(std::move(request), {{"a", a}});
}

Request Sort(const Strided& a, int64_t axis, bool descending) {
  Request request;
  v1::Sort& step = *request.header.mutable_sort();
  step.set_axis(axis);
  step.set_descending(descending);
  return WithOperands(std::move(request), {{"a", a}});
}

Request Take(const Strided& a, const Strided& indices, int64_t axis) {
  Request request;
  request.header.mutable_take()->set_axis(axis);
  return WithOperands(std::move(request), {{"a", a}, {"indices", indices}});
}

Request Put(const Strided& a, const Strided& indices, const Strided& values, int64_t axis) {
  Request request;
  request.header.mutable_put()->set_axis(axis);
  return WithOperands(std::move(request), {{"a", a}, {"indices", indices}, {"values", values}});
}

Request Assign(const Strided& target, const Strided& values) {
  Request request;
  *request.header.mutable_assign()->mutable_into() = target.view();
  const Strided whole = target.tensor();
  return WithOperands(std::move(request), {{"a", whole}, {"values", values}});
}

Request Join(int64_t axis, const Strided& a, const Strided& b, const Strided& c, v1::DType dtype) {
  Request request;
  v1::Join& step = *request.header.mutable_join();
  step.set_axis(axis);
  step.set_dtype(dtype);
  return WithOperands(std::move(request), {{"a", a}, {"b", b}, {"c", c}});
}

Request Arange(int64_t count, v1::DType dtype) {
  Request request;
  v1::Arange& step = *request.header.mutable_arange();
  step.set_count(count);
  step.set_dtype(dtype);
  return request;
}

}  // namespace op
}  // namespace linalgd
