// Reading a request's fields by reflection, so that a new operation needs no code in wire/.
#pragma once

#include <string_view>
#include <vector>

#include "core/shape.h"
#include "linalgd/v1/compute.pb.h"
#include "ops/option_value.h"

namespace linalgd::wire {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// The operation's name, or "unknown": never a caller's text.
std::string_view OperationName(const v1::ComputeRequest& message);
// Null if there is none.
const Message* OperationIn(const v1::ComputeRequest& message);
// The message of the operand that has this name, in a request that has an operation.
v1::Tensor& OperandIn(v1::ComputeRequest& message, std::string_view name);
void SetSpec(const TensorSpec& spec, v1::Tensor& tensor);

// Those that are set.
std::vector<const FieldDescriptor*> FieldsOf(const Message& message);
OptionValue ReadOption(const Message& message, const FieldDescriptor* field);
void WriteOption(Message& message, const FieldDescriptor* field, const OptionValue& value);

// Throws Error if the message, or one inside it that is not in a list, has a field or an enum value
// that we do not know.
void RefuseUnknown(const Message& message);

}  // namespace linalgd::wire
