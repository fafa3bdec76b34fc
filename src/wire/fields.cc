#include "wire/fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/unknown_field_set.h>

#include <type_traits>

#include "core/error.h"

namespace linalgd::wire {
namespace {

const FieldDescriptor* OperationField(const v1::ComputeRequest& message) {
  return v1::ComputeRequest::descriptor()->FindFieldByNumber(message.operation_case());
}

}  // namespace

std::string_view OperationName(const v1::ComputeRequest& message) {
  const FieldDescriptor* field = OperationField(message);
  return field != nullptr ? field->name() : "unknown";
}

const Message* OperationIn(const v1::ComputeRequest& message) {
  const FieldDescriptor* field = OperationField(message);
  return field != nullptr ? &v1::ComputeRequest::GetReflection()->GetMessage(message, field)
                          : nullptr;
}

v1::Tensor& OperandIn(v1::ComputeRequest& message, std::string_view name) {
  Message* call =
      v1::ComputeRequest::GetReflection()->MutableMessage(&message, OperationField(message));
  return *google::protobuf::DownCastMessage<v1::Tensor>(
      call->GetReflection()->MutableMessage(call, call->GetDescriptor()->FindFieldByName(name)));
}

void SetSpec(const TensorSpec& spec, v1::Tensor& tensor) {
  tensor.set_dtype(static_cast<v1::DType>(spec.dtype));
  tensor.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
}

std::vector<const FieldDescriptor*> FieldsOf(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

OptionValue ReadOption(const Message& message, const FieldDescriptor* field) {
  const auto* reflection = message.GetReflection();
  const auto list = [&]<class T>(T) {
    const auto items = reflection->GetRepeatedFieldRef<T>(message, field);
    return std::vector<T>(items.begin(), items.end());
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection->GetBool(message, field);
    case FieldDescriptor::CPPTYPE_ENUM:
      return int64_t{reflection->GetEnumValue(message, field)};
    case FieldDescriptor::CPPTYPE_INT64:
      if (field->is_repeated()) return list(int64_t());
      return reflection->GetInt64(message, field);
    default:
      if (field->is_repeated()) return list(double());
      return reflection->GetDouble(message, field);
  }
}

void WriteOption(Message& message, const FieldDescriptor* field, const OptionValue& value) {
  const auto* reflection = message.GetReflection();
  const auto write = [&]<class T>(const T& given) {
    if constexpr (std::is_same_v<T, bool>) {
      reflection->SetBool(&message, field, given);
    } else if constexpr (std::is_same_v<T, double>) {
      reflection->SetDouble(&message, field, given);
    } else if constexpr (!std::is_same_v<T, int64_t>) {
      reflection->GetMutableRepeatedFieldRef<typename T::value_type>(&message, field)
          .CopyFrom(given);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_ENUM) {
      reflection->SetEnumValue(&message, field, static_cast<int>(given));
    } else {
      reflection->SetInt64(&message, field, given);
    }
  };
  std::visit(write, value);
}

// NOLINTNEXTLINE(misc-no-recursion): only through a list does a message contain itself.
void RefuseUnknown(const Message& message) {
  const auto* reflection = message.GetReflection();
  constexpr std::string_view kAdvice = "; the server may be older than the client";
  if (const auto& unknown = reflection->GetUnknownFields(message); !unknown.empty()) {
    Fail(Reason::kUnknownField, message.GetDescriptor()->name(), " has the unknown field number ",
         unknown.field(0).number(), kAdvice);
  }
  for (const FieldDescriptor* field : FieldsOf(message)) {
    if (field->is_repeated()) continue;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      try {
        RefuseUnknown(reflection->GetMessage(message, field));
      } catch (const Error& error) {
        Fail(error.reason(), '`', field->name(), "`: ", error.what());
      }
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_ENUM) {
      const int value = reflection->GetEnumValue(message, field);
      if (field->enum_type()->FindValueByNumber(value) != nullptr) continue;
      Fail(Reason::kUnknownField, '`', field->name(), "` has the unknown value ", value, kAdvice);
    }
  }
}

}  // namespace linalgd::wire
