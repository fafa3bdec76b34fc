#include "client/cpp/program.h"

#include <algorithm>

#include "client/cpp/remote.h"
#include "core/error.h"
#include "ops/conversion.h"
#include "ops/operation.h"
#include "wire/program.h"

namespace linalgd::detail {
namespace {

v1::DType CommonType(const Request& request) {
  std::vector<DType> dtypes = {DType::kFloat32};
  for (const auto& [name, tensor] : request.operands) {
    if (tensor && name != "pivots") dtypes.push_back(static_cast<DType>(tensor.dtype()));
  }
  return static_cast<v1::DType>(Promoted(dtypes));
}

Plan PlanOf(const v1::ComputeRequest& step) try {
  const auto no_handles = [](auto&) -> TensorSpec {
    Reject("give it as a Tensor, not in the header");
  };
  std::vector<const v1::Tensor*> operands;
  return std::move(wire::Compile(step, wire::Form::kStreamHeader, no_handles, operands)
                       .computations.back()
                       .plan);
} catch (const Error& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace

std::string Program::NameOf(const Slot& slot) const {
  return (is_pipeline ? std::to_string(slot.step) + '.' : "").append(slot.name);
}

void Call::Add(const Request& request) {
  v1::ComputeRequest step = request.header;
  step.clear_reply_encoding();
  const Operation* operation = FindOperation(wire::OperationName(step));
  if (operation == nullptr) throw std::invalid_argument("the request has no operation");
  const v1::DType common = CommonType(request);
  std::vector<Slot> slots;
  for (const auto& [name, tensor] : request.operands) {
    const int index = operation->IndexOf(name);
    if (index < 0)
      throw std::invalid_argument(Cat(operation->name, " has no operand `", name, '`'));
    if (!tensor) continue;
    const Parameter& operand = operation->operands[index];
    // The server converts these, so that a narrow type travels as it is.
    const bool stays =
        operation->op == Op::kArray || operand.role == Role::kPivots ||
        (tensor.dtype() > v1::DTYPE_INT32 && SizeOf(static_cast<DType>(tensor.dtype())) <= 2);
    slots.push_back(OperandSlot(operand.name, tensor, stays ? tensor.dtype() : common));
    wire::SetSpec(slots.back().spec, wire::OperandIn(step, name));
  }
  const Plan plan = PlanOf(step);
  // `add` takes operands of one shape for one matrix, though each of their rows stands alone.
  const bool by_rows =
      step.has_add() && plan.batch_shape.empty() && !plan.tensors[kFirstOutput].shape.empty();
  const auto* fields = wire::OperationIn(step)->GetDescriptor();
  std::ranges::sort(slots, {},
                    [&](const Slot& slot) { return fields->FindFieldByName(slot.name)->number(); });
  for (Slot& slot : slots) {
    slot.batch_axes = by_rows ? 1 : plan.operand_batches.at(operation->IndexOf(slot.name)).size();
    bindings.push_back(request.operands.find(slot.name)->second);
    program.slots.push_back(std::move(slot));
  }
  const int number = std::ssize(program.steps);
  const int axes = std::ssize(plan.batch_shape);
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan.output_count(); ++tensor) {
    program.slots.push_back(
        {Slot::kOutput, number, plan.NameOf(tensor), plan.tensors.at(tensor), by_rows ? 1 : axes});
  }
  if (!plan.is_array_step())
    program.slots.push_back({Slot::kInfo, number, "info", plan.tensors[kInfoTensor], axes});
  bindings.resize(program.slots.size());
  program.steps.push_back(std::move(step));
}

void Call::AddMove(const Tensor& tensor) {
  program.slots.push_back(OperandSlot("a", tensor, tensor.dtype()));
  bindings.push_back(tensor);
  v1::ComputeRequest& step = program.steps.emplace_back();
  tensor.remote() ? step.mutable_download()->Clear() : step.mutable_upload()->Clear();
}

Slot Call::OperandSlot(std::string_view name, const Tensor& tensor, v1::DType dtype) const {
  Slot slot{.step = static_cast<int>(program.steps.size()),
            .name = name,
            .spec = {static_cast<DType>(dtype), tensor.shape()}};
  if (tensor.remote()) slot.kind = tensor.remote()->replica ? Slot::kHandle : Slot::kEarlier;
  if (slot.kind == Slot::kEarlier) slot.earlier = SlotOf(tensor);
  return slot;
}

int Call::SlotOf(const Tensor& output) const {
  const Remote* remote = output.remote().get();
  // The copies of a pipeline share its number, and may have gone different ways.
  if (remote == nullptr || remote->replica || remote->pipeline != pipeline ||
      remote->slot >= std::ssize(program.slots) ||
      program.NameOf(program.slots[remote->slot]) != remote->name) {
    throw std::invalid_argument(pipeline == 0 ? "an output in a pipeline is of no use outside it"
                                              : "the tensor is not an output of this pipeline");
  }
  return remote->slot;
}

void Call::ChooseOutputs(const RunOptions& options) {
  if (program.steps.empty()) throw std::invalid_argument("the pipeline has no steps");
  if (pipeline != 0 && (options.keep_all || !options.keep.empty()))
    throw std::invalid_argument("Pipeline::Keep() says what a pipeline keeps");
  if (std::ranges::any_of(program.slots, [](auto& slot) { return slot.fetched || slot.kept; }))
    return;
  const bool moves = program.steps.back().has_upload() || program.steps.back().has_download();
  std::vector<std::string> unknown = options.keep;
  for (Slot& slot : program.slots) {
    if (slot.step + 1 != std::ssize(program.steps) || (slot.kind != Slot::kOutput && !moves))
      continue;
    slot.kept = std::erase(unknown, slot.name) > 0 || options.keep_all;
    slot.fetched = !slot.kept;
  }
  if (!unknown.empty())
    throw std::invalid_argument(Cat("`keep` names ", Excerpt(unknown[0]), ", which is no output"));
}

}  // namespace linalgd::detail
