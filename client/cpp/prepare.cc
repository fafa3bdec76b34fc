#include "client/cpp/prepare.h"

#include <stdexcept>

#include "core/error.h"
#include "ops/operation.h"
#include "wire/request.h"

namespace linalgd::detail {
namespace {

v1::DType CommonType(const Request& request) {
  bool complex = false;
  bool wide = false;
  for (const auto& [name, tensor] : request.operands) {
    if (!tensor || name == "pivots") continue;
    const auto dtype = static_cast<DType>(tensor.dtype());
    complex |= IsComplex(dtype);
    wide |= RealOf(dtype) != DType::kFloat32;
  }
  const DType real = wide ? DType::kFloat64 : DType::kFloat32;
  return static_cast<v1::DType>(complex ? ComplexOf(real) : real);
}

}  // namespace

v1::Tensor& OperandIn(v1::ComputeRequest& header, std::string_view name) {
  const auto* chosen = v1::ComputeRequest::descriptor()->FindFieldByNumber(header.operation_case());
  auto* call = v1::ComputeRequest::GetReflection()->MutableMessage(&header, chosen);
  const auto* field = call->GetDescriptor()->FindFieldByName(name);
  return *google::protobuf::DownCastMessage<v1::Tensor>(
      call->GetReflection()->MutableMessage(call, field));
}

void SetSpec(const Tensor& tensor, v1::Tensor& message) {
  message.set_dtype(tensor.dtype());
  message.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
}

Prepared Prepare(const Request& request) {
  Prepared prepared{request.header};
  const Operation* operation = FindOperation(wire::OperationName(request.header));
  if (operation == nullptr) throw std::invalid_argument("the request has no operation");
  const v1::DType common = CommonType(request);
  for (const auto& [name, tensor] : request.operands) {
    const int index = operation->IndexOf(name);
    if (index < 0)
      throw std::invalid_argument(Cat(operation->name, " has no operand `", name, '`'));
    if (!tensor) continue;
    Tensor& operand = prepared.operands.at(index);
    operand = operation->operands[index].role == Role::kPivots ? tensor : tensor.As(common);
    SetSpec(operand, OperandIn(prepared.header, name));
  }
  prepared.header.set_reply_encoding(v1::ENCODING_UNSPECIFIED);
  try {
    const auto no_handles = [](const v1::Tensor&) -> TensorSpec {
      Reject("give it as a Tensor, not in the header");
    };
    prepared.plan =
        wire::Decode(prepared.header, wire::Form::kStreamHeader, no_handles).computations[0].plan;
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
  return prepared;
}

}  // namespace linalgd::detail
