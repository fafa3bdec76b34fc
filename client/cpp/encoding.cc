#include "client/cpp/encoding.h"

namespace linalgd::detail {
namespace {

v1::Tensor& MessageOf(const Slot& slot, v1::ComputeRequest& request) {
  if (request.has_rerun()) return *request.mutable_rerun()->add_operands();
  if (!request.has_pipeline()) return wire::OperandIn(request, slot.name);
  return wire::OperandIn(*request.mutable_pipeline()->mutable_steps(slot.step), slot.name);
}

}  // namespace

v1::ComputeRequest Encode(const Program& program, const Part& part) {
  v1::ComputeRequest request;
  for (const v1::ComputeRequest& step : program.steps) {
    v1::ComputeRequest& copy =
        program.is_pipeline ? *request.mutable_pipeline()->add_steps() : request;
    copy = step;
    copy.clear_verify();
    if (step.verify()) request.set_verify(true);
  }
  for (const Slot& slot : program.slots) {
    if (slot.kept) request.mutable_keep()->add_outputs(program.NameOf(slot));
    if (slot.fetched && program.is_pipeline)
      request.mutable_pipeline()->add_fetch(program.NameOf(slot));
    if (slot.kind == Slot::kOutput || slot.kind == Slot::kInfo) continue;
    v1::Tensor& message = MessageOf(slot, request);
    wire::SetSpec(part.SpecOf(slot), message);
    if (slot.kind == Slot::kEarlier)
      message.set_earlier(program.NameOf(program.slots[slot.earlier]));
  }
  return request;
}

std::vector<wire::Streamed> Bind(const Call& call, const Part& part, bool in_message,
                                 v1::ComputeRequest& request) {
  std::vector<wire::Streamed> chunked;
  for (size_t index = 0; index < call.bindings.size(); ++index) {
    const Slot& slot = call.program.slots[index];
    const Tensor& whole = call.bindings[index];
    if (slot.kind == Slot::kHandle) MessageOf(slot, request).set_handle(whole.handle());
    if (slot.kind != Slot::kSent) continue;
    v1::Tensor& message = MessageOf(slot, request);
    const int64_t count = part.SpecOf(slot).elements();
    const int64_t size = SizeOf(static_cast<DType>(whole.dtype()));
    const auto bytes = whole.bytes().subspan(part.StartIn(slot) * size, count * size);
    const Tensor elements = Tensor(whole.dtype(), {count}, bytes, whole.owner())
                                .As(static_cast<v1::DType>(slot.spec.dtype));
    if (in_message) {
      message.set_data(wire::ToCord(elements.bytes(), nullptr));
    } else {
      chunked.push_back({call.program.NameOf(slot), elements.bytes(), elements.owner()});
    }
  }
  return chunked;
}

}  // namespace linalgd::detail
