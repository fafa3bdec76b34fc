#include "wire/operands.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"

namespace linalgd::wire {
namespace {

bool IsValueOf(DType integers, double value) {
  if (integers == DType::kBool) return value == 0 || value == 1;
  return VisitPlain(integers, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    return value == std::trunc(value) && value >= static_cast<double>(Limits::min()) &&
           value < std::ldexp(1.0, Limits::digits);
  });
}

TensorSpec AsGiven(std::string_view name, const v1::Tensor& tensor) {
  // Before the shape is copied, since it may be thousands long.
  if (tensor.shape_size() > kMaxRank) {
    Reject('`', name, "` has ", tensor.shape_size(), " axes; the most is ", kMaxRank);
  }
  return {static_cast<DType>(tensor.dtype()), {tensor.shape().begin(), tensor.shape().end()}};
}

}  // namespace

Source SourceOf(std::string_view name, const v1::Tensor& tensor, Form form) {
  const bool has_elements = !tensor.data().empty() || !tensor.values().empty();
  const bool has_handle = !tensor.handle().empty();
  if (has_handle || !tensor.earlier().empty()) {
    if (has_elements || tensor.has_shared() || (has_handle && !tensor.earlier().empty())) {
      Reject('`', name,
             "` must have only one of `data`, `values`, `shared`, `handle` and `earlier`");
    }
    return has_handle ? Source::kHandle : Source::kComputed;
  }
  if (!tensor.has_shared())
    return has_elements || form == Form::kOneMessage ? Source::kMessage : Source::kChunks;
  if (has_elements) Reject('`', name, "` is `shared`, so it must have neither `data` nor `values`");
  return Source::kShared;
}

TensorSpec SpecOf(std::string_view name, const v1::Tensor& tensor, Source source, DType implied) {
  TensorSpec spec = AsGiven(name, tensor);
  if (spec.present()) return spec;
  const bool bytes = !tensor.data().empty() || source == Source::kShared ||
                     (source == Source::kChunks && std::ranges::count(spec.shape, 0) == 0);
  if (implied == DType::kNone && bytes)
    Reject('`', name, "` comes as bytes, so it needs a `dtype`");
  spec.dtype = implied == DType::kNone ? DType::kFloat64 : implied;
  return spec;
}

TensorSpec Reshaped(std::string_view name, const v1::Tensor& tensor, const TensorSpec& own) {
  TensorSpec view = AsGiven(name, tensor);
  if (!view.present() && view.shape.empty()) return own;
  view.dtype = own.dtype;
  CheckShape(name, view);
  if (view.elements() != own.elements()) {
    Reject('`', name, "` of shape ", ToString(view.shape), " must have the ", own.elements(),
           " elements of the tensor that it names, whose shape is ", ToString(own.shape));
  }
  return view;
}

void CheckShape(std::string_view name, const TensorSpec& spec) {
  const bool negative = std::ranges::any_of(spec.shape, [](int64_t axis) { return axis < 0; });
  if (!negative && Fits(spec)) return;
  Reject('`', name, "` of shape ", ToString(spec.shape),
         negative ? " must have no negative axis" : " is too large: its size overflows");
}

void CheckElements(std::string_view name, const v1::Tensor& tensor, const TensorSpec& spec) {
  const auto refuse = [&](const auto&... what) {
    Reject('`', name, "` of shape ", ToString(spec.shape), " and dtype ", Name(spec.dtype), " has ",
           what...);
  };
  const auto bytes = static_cast<int64_t>(tensor.data().size());
  const int64_t numbers = spec.bytes() / SizeOf(RealOf(spec.dtype));
  if (tensor.values().empty()) {
    if (bytes == spec.bytes()) return;
    if (bytes == 0) refuse("neither `data` nor `values`; expected ", numbers, " numbers");
    refuse(bytes, " bytes of `data`; expected ", spec.bytes());
  }
  if (bytes > 0) refuse("both `data` and `values`; expected one of them");
  if (tensor.values_size() != numbers) {
    refuse(tensor.values_size(), " `values`; expected ", numbers,
           IsComplex(spec.dtype) ? ", two for each element" : "");
  }
  if (IsHalf(spec.dtype)) refuse("`values`; expected `data`");
  if (IsFloating(spec.dtype)) return;
  for (const double value : tensor.values()) {
    if (IsValueOf(spec.dtype, value)) continue;
    if (spec.dtype == DType::kBool) refuse("the value ", value, "; expected 0 or 1");
    refuse("the value ", value, "; expected ", 8 * SizeOf(spec.dtype), "-bit integers");
  }
}

Shared SharedAt(std::string_view name, const v1::SharedPlace& place, int64_t alignment) {
  const int64_t offset = place.offset();
  // A misaligned access would be a sticky error on a GPU.
  if (offset < 0 || offset >= int64_t{1} << 60 || offset % alignment != 0) {
    Reject("the shared `", name, "` has the offset ", offset, "; expected a multiple of ",
           alignment, " within its buffer");
  }
  return {place.buffer(), offset};
}

}  // namespace linalgd::wire
