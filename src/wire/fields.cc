#include "wire/fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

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

std::vector<const FieldDescriptor*> FieldsOf(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

double OptionValue(const Message& message, const FieldDescriptor* field) {
  const auto* reflection = message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection->GetBool(message, field) ? 1 : 0;
    case FieldDescriptor::CPPTYPE_ENUM:
      return reflection->GetEnumValue(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return static_cast<double>(reflection->GetInt64(message, field));
    default:
      return reflection->GetDouble(message, field);
  }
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
