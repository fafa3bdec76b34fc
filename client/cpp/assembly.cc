#include "client/cpp/assembly.h"

#include <algorithm>

#include "wire/reply.h"

namespace linalgd::detail {

Assembly::Assembly(const Plan& plan) : plan_(plan) {
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan.output_count(); ++tensor) {
    blocks_.at(tensor).reset(new std::byte[plan.problem.BytesOf(tensor)]);
  }
}

Receiver Assembly::Expect(const Part& part, const v1::ComputeResponse& reply) {
  const std::scoped_lock lock(mutex_);
  const bool with_info = reply.failure_count() > 0;
  if (with_info && !blocks_[kInfoTensor]) {
    blocks_[kInfoTensor].reset(new std::byte[plan_.problem.BytesOf(kInfoTensor)]());
  }
  Receiver receiver;
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
    if (!blocks_.at(tensor) || (tensor == kInfoTensor && !with_info)) continue;
    receiver.Await(plan_.NameOf(tensor),
                   std::span(blocks_.at(tensor).get() + part.piece.offsets.at(tensor),
                             part.piece.problem.BytesOf(tensor)));
  }
  return receiver;
}

void Assembly::Count(const Part& part, const v1::ComputeResponse& reply) {
  const std::scoped_lock lock(mutex_);
  result_.failure_count += reply.failure_count();
  for (v1::Failure failure : reply.failures()) {
    const Shape origin = Unravel(part.begin, plan_.batch_shape);
    for (int axis = 0; axis < std::min<int>(failure.index_size(), std::ssize(origin)); ++axis) {
      failure.set_index(axis, failure.index(axis) + origin[axis]);
    }
    result_.failures.push_back(std::move(failure));
  }
  std::ranges::sort(result_.failures, [](const v1::Failure& a, const v1::Failure& b) {
    return std::ranges::lexicographical_compare(a.index(), b.index());
  });
  result_.failures.resize(std::min<size_t>(result_.failures.size(), wire::kFailuresSpeltOut));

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

Tensor Assembly::TensorOf(int tensor) const {
  const TensorSpec& spec = plan_.tensors.at(tensor);
  const auto& block = blocks_.at(tensor);
  return {static_cast<v1::DType>(spec.dtype), spec.shape, std::span(block.get(), spec.bytes()),
          block};
}

Result Assembly::Finish() && {
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan_.output_count(); ++tensor) {
    result_.outputs.emplace(plan_.NameOf(tensor), TensorOf(tensor));
  }
  if (result_.failure_count > 0) result_.info = TensorOf(kInfoTensor);
  return std::move(result_);
}

}  // namespace linalgd::detail
