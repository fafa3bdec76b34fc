#include "linalgd/pipeline.h"

#include <stdexcept>

#include "client/cpp/prepare.h"
#include "client/cpp/remote.h"
#include "core/ids.h"
#include "core/text.h"

namespace linalgd {

Pipeline::Pipeline() : id_(NewId()) { header_.mutable_pipeline(); }

Pipeline::Outputs Pipeline::Add(const Request& request) {
  auto [header, operands, plan] = detail::Prepare(request);
  for (const Tensor& operand : operands) {
    if (operand.remote() && !operand.remote()->is_resident()) NameOf(operand);
  }
  for (int index = 0; index < kMaxOperands; ++index) {
    if (!operands.at(index)) continue;
    Attach(operands.at(index), plan.NameOf(index), detail::OperandIn(header, plan.NameOf(index)));
  }
  Outputs outputs;
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan.output_count(); ++tensor) {
    const auto& [dtype, shape] = plan.tensors.at(tensor);
    const std::string_view name = plan.NameOf(tensor);
    outputs.emplace(name, OutputOf(header_.pipeline().steps_size(), name,
                                   static_cast<v1::DType>(dtype), shape));
  }
  *header_.mutable_pipeline()->add_steps() = std::move(header);
  return outputs;
}

Tensor Pipeline::Input(const Tensor& tensor) {
  if (!tensor) throw std::invalid_argument("there is no tensor to send");
  if (tensor.remote()) return tensor;
  const int step = header_.pipeline().steps_size();
  v1::Tensor message;
  detail::SetSpec(tensor, message);
  Attach(tensor, "a", message);
  *header_.mutable_pipeline()->add_steps()->mutable_upload()->mutable_a() = std::move(message);
  return OutputOf(step, "a", tensor.dtype(), tensor.shape());
}

void Pipeline::Fetch(const Tensor& output) {
  header_.mutable_pipeline()->add_fetch(NameOf(output));
}

void Pipeline::Keep(const Tensor& output) {
  const std::string& name = NameOf(output);
  header_.mutable_keep()->add_outputs(name);
}

void Pipeline::Attach(const Tensor& operand, std::string_view name, v1::Tensor& message) {
  if (operand.remote() && !operand.remote()->is_resident()) {
    message.set_earlier(NameOf(operand));
    return;
  }
  message.set_handle(operand.handle());
  operands_.emplace(Cat(header_.pipeline().steps_size(), '.', name), operand);
}

Tensor Pipeline::OutputOf(int step, std::string_view name, v1::DType dtype,
                          Tensor::Axes shape) const {
  return {dtype, std::move(shape), std::make_shared<detail::Remote>(Cat(step, '.', name), id_)};
}

const std::string& Pipeline::NameOf(const Tensor& output) const {
  if (!output.remote() || output.remote()->pipeline() != id_) {
    throw std::invalid_argument("the tensor is not an output of this pipeline");
  }
  return output.remote()->name();
}

}  // namespace linalgd
