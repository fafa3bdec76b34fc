// The checks on one operand's message. They throw Error, and `name` is for its text.
#pragma once

#include <string_view>

#include "wire/request.h"

namespace linalgd::wire {

// Where the elements come from; kComputed for an earlier step's.
Source SourceOf(std::string_view name, const v1::Tensor& tensor, Form form);

// Of an operand that brings its elements. `implied` is its type if it names none, where that is
// fixed.
TensorSpec SpecOf(std::string_view name, const v1::Tensor& tensor, Source source, DType implied);

// Of an operand that refers to a tensor, which it may reshape. The type stays the tensor's.
TensorSpec Reshaped(std::string_view name, const v1::Tensor& tensor, const TensorSpec& own);

// That no axis is negative, and the size does not overflow.
void CheckShape(std::string_view name, const TensorSpec& spec);

// That the message has as many elements as `spec`, which has passed CheckShape().
void CheckElements(std::string_view name, const v1::Tensor& tensor, const TensorSpec& spec);

Shared SharedAt(std::string_view name, const v1::SharedPlace& place, int64_t alignment);

}  // namespace linalgd::wire
