#include "client/cpp/assembly.h"

#include <algorithm>

#include "client/cpp/replica.h"
#include "wire/reply.h"

namespace linalgd::detail {
namespace {

const v1::ComputeResponse& StepIn(const v1::ComputeResponse* reply, int step) {
  return reply->steps().empty() ? *reply : reply->steps(step);
}

void AddFailures(const Part& part, const v1::ComputeResponse& reply, Result& result) {
  result.failure_count += reply.failure_count();
  for (v1::Failure failure : reply.failures()) {
    for (int axis = 0; axis < std::min<int>(failure.index_size(), std::ssize(part.origin)); ++axis)
      failure.set_index(axis, failure.index(axis) + part.origin[axis]);
    result.failures.push_back(std::move(failure));
  }
  std::ranges::sort(result.failures, [](const v1::Failure& a, const v1::Failure& b) {
    return std::ranges::lexicographical_compare(a.index(), b.index());
  });
  result.failures.resize(std::min<size_t>(result.failures.size(), wire::kFailuresSpeltOut));
}

}  // namespace

Assembly::Assembly(const Call& call) : call_(call), elements_(call.program.slots.size()) {
  result_.steps.resize(call.program.steps.size() - call.program.added_steps);
  result_.pipeline = call.pipeline;
}

Receiver Assembly::Expect(const Part& part, const v1::ComputeResponse& reply,
                          const std::shared_ptr<Replica>& replica) {
  const Program& program = call_.program;
  if (reply.steps_size() != (program.is_pipeline ? std::ssize(program.steps) : 0)) RefuseReply();
  Receiver receiver;
  const std::scoped_lock lock(mutex_);
  for (size_t index = 0; index < program.slots.size(); ++index) {
    const Slot& slot = program.slots[index];
    const v1::ComputeResponse& step = StepIn(&reply, slot.step);
    const bool is_info = slot.kind == Slot::kInfo && step.failure_count() > 0;
    if (!is_info && !slot.fetched && !slot.kept) continue;
    if (!is_info && !step.outputs().contains(slot.name)) RefuseReply();
    const v1::Tensor& message = is_info ? step.info() : step.outputs().at(slot.name);
    const int number = slot.step - program.added_steps;
    Result& result = result_.steps[number];
    const std::string name(slot.name);
    if (slot.kept) {
      (call_.pipeline != 0 ? result_.kept[std::to_string(number) + '.' + name]
                           : result.outputs[name]) = Resident(replica, message.handle(), slot.spec);
      if (!slot.fetched) continue;
    }
    if (elements_[index] == nullptr) {
      const size_t size = slot.spec.bytes();
      const std::shared_ptr<std::byte[]> block(is_info ? new std::byte[size]()
                                                       : new std::byte[size]);
      elements_[index] = block.get();
      (is_info ? result.info : result.outputs[name]) = Tensor(
          static_cast<v1::DType>(slot.spec.dtype), slot.spec.shape, {block.get(), size}, block);
    }
    const std::span place(elements_[index] + (part.StartIn(slot) * SizeOf(slot.spec.dtype)),
                          part.SpecOf(slot).bytes());
    receiver.Await(program.NameOf(slot), place, message.data());
  }
  return receiver;
}

void Assembly::Count(const Part& part, const v1::ComputeResponse& reply) {
  const std::scoped_lock lock(mutex_);
  for (int step = 0; step < std::ssize(result_.steps); ++step) {
    AddFailures(part, StepIn(&reply, call_.program.added_steps + step), result_.steps[step]);
  }
  const v1::Execution& one = reply.execution();
  v1::Execution& all = result_.execution;
  if (++parts_ == 1) all.set_request_id(one.request_id());
  for (const std::string& device : one.devices()) {
    if (std::ranges::count(all.devices(), device) == 0) all.add_devices(device);
  }
  all.set_verified(one.verified() && (parts_ == 1 || all.verified()));
  all.set_attempts(std::max(all.attempts(), one.attempts()));
  const auto mean = [&](double so_far, double next) { return so_far + ((next - so_far) / parts_); };
  all.set_admit_seconds(mean(all.admit_seconds(), one.admit_seconds()));
  all.set_receive_seconds(mean(all.receive_seconds(), one.receive_seconds()));
  all.set_queue_seconds(mean(all.queue_seconds(), one.queue_seconds()));
  all.set_compute_seconds(mean(all.compute_seconds(), one.compute_seconds()));
}

PipelineResult Assembly::Finish() && {
  for (Result& step : result_.steps) step.execution = result_.execution;
  return std::move(result_);
}

}  // namespace linalgd::detail
