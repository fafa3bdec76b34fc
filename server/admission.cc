#include "server/admission.h"

#include <algorithm>

#include "core/error.h"
#include "ops/operation.h"

namespace linalgd {
namespace {

std::string LargestTensor(const Plan& plan) {
  const auto* largest = std::ranges::max_element(plan.tensors, {}, &TensorSpec::bytes);
  const auto index = static_cast<int>(largest - plan.tensors.begin());
  std::string_view name = "info";
  if (index < kFirstOutput) {
    name = plan.operation->operands[index].name;
  } else if (index < kInfoTensor) {
    name = plan.output_names[index - kFirstOutput];
  }
  return Cat('`', name, "` of shape ", ToString(largest->shape));
}

}  // namespace

void Admission::CheckSize(const Plan& plan) const {
  const auto refuse = [&](Reason reason, const auto&... why) {
    Fail(reason, plan.operation->name, " of ", plan.Describe(), ": ", why...);
  };
  const Layout layout(plan.problem);
  if (const int64_t bytes = layout.input_bytes() + layout.output_bytes();
      bytes > limits_.host_memory) {
    refuse(Reason::kCallTooLarge, "operands and results take ", FormatBytes(bytes), ", most of it ",
           LargestTensor(plan), ", but --host-memory is ", FormatBytes(limits_.host_memory));
  }
  if (const int64_t count = plan.problem.batch.count(); count > limits_.max_matrices) {
    refuse(Reason::kTooManyMatrices, "the batch has ", count, " matrices, but --max-matrices is ",
           limits_.max_matrices);
  }
  if (const double flops = EstimateFlops(plan.cost, plan.problem); flops > limits_.max_flops) {
    refuse(Reason::kTooMuchWork, "it takes about ", flops, " operations, but --max-flops is ",
           limits_.max_flops);
  }
}

Admission::Seat Admission::TakeSeat() {
  // Seated before the look at `closed_`, so that a drain either sees this call or refuses it.
  const int64_t seated = ++seated_;
  Seat seat(nullptr, [this](void*) { --seated_; });
  if (closed_) Fail(Reason::kShuttingDown, "the server is shutting down");
  if (seated > limits_.max_calls) {
    Fail(Reason::kTooManyCalls, "the server has its ", limits_.max_calls,
         " calls in flight (--max-calls); retry shortly");
  }
  return seat;
}

PerTensor<Placement> Admission::Reserve(const Plan& plan, Time deadline) {
  const Layout layout(plan.problem);
  const auto refuse = [&](const auto&... why) {
    Fail(Reason::kHostMemoryBusy, "no room for ",
         FormatBytes(layout.input_bytes() + layout.output_bytes()), " of tensors: ", why...,
         "; retry shortly");
  };
  std::optional<Reservation> reservation;
  try {
    reservation = arena_->Reserve(layout.input_bytes(), layout.output_bytes(),
                                  std::min(deadline, Now() + limits_.admission_wait));
  } catch (const std::system_error& error) {
    refuse(error.what(), ", so --host-memory may be more than the machine has");
  }
  if (!reservation)
    refuse("other calls hold the ", FormatBytes(limits_.host_memory), " of --host-memory");
  return layout.Place(reservation.value_or(Reservation()));
}

}  // namespace linalgd
