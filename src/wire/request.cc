#include "wire/request.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "core/error.h"
#include "ops/operation.h"

namespace linalgd::wire {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

static_assert(std::endian::native == std::endian::little, "`data` is copied as it comes");

const FieldDescriptor* OperationField(const v1::ComputeRequest& message) {
  return v1::ComputeRequest::descriptor()->FindFieldByNumber(message.operation_case());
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

TensorSpec SpecOf(const Operation& operation, int operand, const v1::Tensor& tensor, Form form) {
  const auto& [name, role] = operation.operands[operand];
  // Before the shape is copied, since it may be millions long.
  if (tensor.shape_size() > kMaxRank) {
    Reject(operation.name, ": `", name, "` has ", tensor.shape_size(), " axes; the most is ",
           kMaxRank);
  }
  TensorSpec spec{static_cast<DType>(tensor.dtype()),
                  {tensor.shape().begin(), tensor.shape().end()}};
  if (spec.present()) return spec;
  const bool empty = std::ranges::count(spec.shape, 0) > 0;
  const bool bytes = !tensor.data().empty() || tensor.has_shared() ||
                     (form == Form::kStreamHeader && tensor.values().empty() && !empty);
  if (role != Role::kPivots && bytes) {
    Reject(operation.name, ": `", name, "` comes as bytes, so it needs a `dtype`");
  }
  spec.dtype = role == Role::kPivots ? DType::kInt32 : DType::kFloat64;
  return spec;
}

bool IsInt32(double value) {
  return value == std::trunc(value) && value >= std::numeric_limits<int32_t>::min() &&
         value <= std::numeric_limits<int32_t>::max();
}

void CheckElements(const Plan& plan, int operand, const v1::Tensor& tensor) {
  const TensorSpec& spec = plan.tensors.at(operand);
  const auto refuse = [&](const auto&... what) {
    Reject(plan.operation->name, ": `", plan.operation->operands[operand].name, "` of shape ",
           ToString(spec.shape), " and dtype ", Name(spec.dtype), " has ", what...);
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
  if (spec.dtype != DType::kInt32) return;
  const auto bad = std::ranges::find_if_not(tensor.values(), IsInt32);
  if (bad != tensor.values().end()) refuse("the value ", *bad, "; expected 32-bit integers");
}

void SetShared(Request& request, int tensor, const v1::SharedPlace& place, int64_t skip,
               int64_t alignment) {
  const Plan& plan = request.plan;
  const int64_t offset = place.offset();
  // A misaligned access would be a sticky error on a GPU.
  if (offset < 0 || offset >= int64_t{1} << 60 || offset % alignment != 0) {
    Reject(plan.operation->name, ": the shared `", plan.NameOf(tensor), "` has the offset ", offset,
           "; expected a multiple of ", alignment, " within its buffer");
  }
  request.shared.at(tensor) = {place.buffer(), offset + skip};
}

void PlaceOutputs(Request& request, const v1::SharedPlace& place) {
  const Plan& plan = request.plan;
  if (request.reply_in_values) Reject("`reply_to` cannot take a reply in `values`");
  int64_t end = 0;
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan.output_count(); ++tensor) {
    SetShared(request, tensor, place, end, SizeOf(DType::kComplex128));
    end += Aligned(plan.problem.BytesOf(tensor));
  }
  // A replay needs the operands as they came.
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const auto& shared = request.shared.at(operand);
    if (!shared || shared->buffer != place.buffer()) continue;
    if (std::max(shared->offset, place.offset()) <
        std::min(shared->offset + plan.problem.BytesOf(operand), place.offset() + end)) {
      Reject(plan.operation->name, ": `reply_to` overlaps `", plan.NameOf(operand), '`');
    }
  }
}

template <class T>
void CopyValues(const v1::Tensor& tensor, std::byte* place) {
  std::ranges::transform(tensor.values(), reinterpret_cast<T*>(place),
                         [](double value) { return static_cast<T>(value); });
}

void CopyCord(const absl::Cord& cord, std::byte* place) {
  for (const std::string_view chunk : cord.Chunks()) {
    std::memcpy(place, chunk.data(), chunk.size());
    place += chunk.size();
  }
}

}  // namespace

std::string_view OperationName(const v1::ComputeRequest& message) {
  const FieldDescriptor* field = OperationField(message);
  return field != nullptr ? field->name() : "unknown";
}

// NOLINTNEXTLINE(misc-no-recursion): no message of the API contains itself.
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

Request Decode(const v1::ComputeRequest& message, Form form) {
  RefuseUnknown(message);
  const Operation* operation = FindOperation(OperationName(message));
  if (operation == nullptr) Reject("the request has no operation, such as `solve`");
  const Message& call =
      v1::ComputeRequest::GetReflection()->GetMessage(message, OperationField(message));

  Request request;
  Operands operands;
  Options options;
  for (const FieldDescriptor* field : FieldsOf(call)) {
    const int operand = operation->IndexOf(field->name());
    if (operand < 0) {
      SetOption(options, field->name(), OptionValue(call, field));
      continue;
    }
    const auto& tensor = google::protobuf::DownCastMessage<v1::Tensor>(
        call.GetReflection()->GetMessage(call, field));
    operands.at(operand) = SpecOf(*operation, operand, tensor, form);
    const bool has_values = !tensor.values().empty();
    request.reply_in_values |= has_values;
    if (form == Form::kWhole || has_values || !tensor.data().empty() || tensor.has_shared()) {
      request.inline_operands.at(operand) = &tensor;
    }
  }
  if (message.reply_encoding() != v1::ENCODING_UNSPECIFIED) {
    request.reply_in_values = message.reply_encoding() == v1::ENCODING_VALUES;
  }

  request.plan = MakePlan(*operation, operands, options);
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const v1::Tensor* tensor = request.inline_operands.at(operand);
    if (tensor == nullptr) continue;
    if (!tensor->has_shared()) {
      CheckElements(request.plan, operand, *tensor);
      continue;
    }
    if (!tensor->data().empty() || !tensor->values().empty()) {
      Reject(operation->name, ": `", request.plan.NameOf(operand),
             "` is `shared`, so it must have ", "neither `data` nor `values`");
    }
    SetShared(request, operand, tensor->shared(), 0, SizeOf(operands.at(operand).dtype));
    request.inline_operands.at(operand) = nullptr;
  }
  if (message.has_reply_to()) PlaceOutputs(request, message.reply_to());
  return request;
}

void CopyOperands(const Request& request, const std::array<std::byte*, kMaxOperands>& places) {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const v1::Tensor* tensor = request.inline_operands.at(operand);
    if (tensor == nullptr) continue;
    const DType number = RealOf(request.plan.tensors.at(operand).dtype);
    if (tensor->values().empty()) {
      CopyCord(tensor->data(), places.at(operand));
    } else if (number == DType::kFloat64) {
      CopyValues<double>(*tensor, places.at(operand));
    } else if (number == DType::kFloat32) {
      CopyValues<float>(*tensor, places.at(operand));
    } else {
      CopyValues<int32_t>(*tensor, places.at(operand));
    }
  }
}

ChunkReceiver::ChunkReceiver(const Request& request,
                             const std::array<std::byte*, kMaxOperands>& places)
    : plan_(request.plan), places_(places) {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    if (request.inline_operands.at(operand) != nullptr || request.shared.at(operand)) continue;
    expected_.at(operand) = plan_.tensors.at(operand).bytes();
  }
}

void ChunkReceiver::Take(const v1::Chunk& chunk) {
  const int operand = plan_.operation->IndexOf(chunk.name());
  if (operand < 0) {
    Reject(plan_.operation->name, ": a chunk names ", Excerpt(chunk.name()),
           ", which is no operand");
  }
  const auto size = static_cast<int64_t>(chunk.data().size());
  int64_t& received = received_.at(operand);
  if (size > expected_.at(operand) - received) {
    Reject(plan_.operation->name, ": `", chunk.name(), "` has got ", received + size,
           " bytes in chunks; expected ", expected_.at(operand));
  }
  CopyCord(chunk.data(), places_.at(operand) + received);
  received += size;
}

void ChunkReceiver::Finish() const {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    if (received_.at(operand) == expected_.at(operand)) continue;
    Reject(plan_.operation->name, ": the stream ended when `",
           plan_.operation->operands[operand].name, "` had ", received_.at(operand),
           " bytes; expected ", expected_.at(operand));
  }
}

}  // namespace linalgd::wire
