#include "linalgd/pipeline.h"

#include "base/ids.h"
#include "client/cpp/program.h"
#include "client/cpp/remote.h"

namespace linalgd {

Pipeline::Pipeline() : call_(std::make_shared<detail::Call>()) {
  call_->program.is_pipeline = true;
  call_->pipeline = NewId();
}

Pipeline::Outputs Pipeline::Add(const Request& request) {
  const std::vector<detail::Slot>& slots = Edit().program.slots;
  int slot = std::ssize(slots);
  call_->Add(request);
  Outputs outputs;
  for (; slot < std::ssize(slots); ++slot) {
    if (slots[slot].kind == detail::Slot::kOutput) outputs.emplace(slots[slot].name, Output(slot));
  }
  return outputs;
}

Tensor Pipeline::Input(const Tensor& tensor) {
  if (!tensor) throw std::invalid_argument("there is no tensor to send");
  if (tensor.remote()) return tensor;
  Edit().AddMove(tensor);
  return Output(std::ssize(call_->program.slots) - 1);
}

void Pipeline::Fetch(const Tensor& output) {
  Edit().program.slots[call_->SlotOf(output)].fetched = true;
}

void Pipeline::Keep(const Tensor& output) {
  Edit().program.slots[call_->SlotOf(output)].kept = true;
}

detail::Call& Pipeline::Edit() {
  if (call_.use_count() > 1) call_ = std::make_shared<detail::Call>(*call_);
  return *call_;
}

Tensor Pipeline::Output(int index) const {
  const detail::Slot& slot = call_->program.slots[index];
  const detail::Remote remote{
      call_->program.NameOf(slot), {}, {}, call_->pipeline, slot.step, index};
  return {static_cast<v1::DType>(slot.spec.dtype), slot.spec.shape,
          std::make_shared<detail::Remote>(remote)};
}

}  // namespace linalgd
