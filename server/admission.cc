#include "server/admission.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "ops/operation.h"
#include "wire/reply.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestUncountedValues = int64_t{16} << 10;

std::string LargestTensor(const Plan& plan) {
  const auto* largest = std::ranges::max_element(plan.tensors, {}, &TensorSpec::bytes);
  const auto index = static_cast<int>(largest - plan.tensors.begin());
  return Cat('`', plan.NameOf(index), "` of shape ", ToString(largest->shape));
}

Layout LayoutOf(const wire::Request& request) {
  PerTensor<bool> shared{};
  std::ranges::transform(request.shared, shared.begin(),
                         [](auto& place) { return place.has_value(); });
  Layout layout(request.plan.problem, shared);
  // A reply in `values` is built on the heap, and then copied once more for the wire.
  const int64_t values = request.reply_in_values ? wire::OutputBytes(request.plan, true) : 0;
  if (values > kLargestUncountedValues) layout.AddSpare(2 * std::min(values, int64_t{1} << 60));
  return layout;
}

[[noreturn]] void RefuseForNow(const Layout& layout, std::string_view why) {
  Fail(Reason::kHostMemoryBusy, "no room for ",
       FormatBytes(layout.input_bytes() + layout.output_bytes()), " of tensors: ", why,
       "; retry shortly");
}

}  // namespace

void Admission::CheckSize(const wire::Request& request) const {
  const Plan& plan = request.plan;
  const auto refuse = [&](Reason reason, const auto&... why) {
    Fail(reason, plan.operation->name, " of ", plan.Describe(), ": ", why...);
  };
  const Layout layout = LayoutOf(request);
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

Placement Admission::Borrow(const Plan& plan, int tensor, const wire::Request::Shared& place) {
  const int64_t bytes = plan.problem.BytesOf(tensor);
  if (bytes == 0) return {};
  Placement placement{arena_->Borrow(place.buffer), place.offset};
  if (!placement.region) {
    Fail(Reason::kUnknownBuffer, plan.operation->name, ": the buffer of `", plan.NameOf(tensor),
         "` is not shared with this server, or was dropped while it was idle; share it again");
  }
  if (place.offset + bytes > placement.region->size) {
    Reject(plan.operation->name, ": `", plan.NameOf(tensor), "` ends at byte ",
           place.offset + bytes, " of its buffer, which has ", placement.region->size);
  }
  return placement;
}

PerTensor<Placement> Admission::Reserve(const wire::Request& request, Time deadline) {
  if (auto places = TryReserve(request, deadline)) return std::move(*places);
  RefuseForNow(LayoutOf(request),
               Cat("other calls hold the ", FormatBytes(limits_.host_memory), " of --host-memory"));
}

std::optional<PerTensor<Placement>> Admission::TryReserve(const wire::Request& request,
                                                          Time deadline) {
  // First, so that making room cannot drop them.
  PerTensor<Placement> borrowed;
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    if (const auto& place = request.shared.at(tensor))
      borrowed.at(tensor) = Borrow(request.plan, tensor, *place);
  }
  const Layout layout = LayoutOf(request);
  int64_t total = layout.input_bytes() + layout.output_bytes();
  std::set<const Segment*> buffers;
  for (const auto& [region, offset] : borrowed) {
    if (region && buffers.insert(region->segment.get()).second) total += region->size;
  }
  if (total > limits_.host_memory) {
    Fail(Reason::kCallTooLarge, request.plan.operation->name,
         ": with the whole of its shared buffers it takes ", FormatBytes(total),
         ", but --host-memory is ", FormatBytes(limits_.host_memory));
  }
  std::optional<Reservation> reservation;
  try {
    reservation = arena_->Reserve(layout.input_bytes(), layout.output_bytes(),
                                  std::min(deadline, Now() + limits_.admission_wait));
  } catch (const std::system_error& error) {
    RefuseForNow(layout, Cat(error.what(), ", so --host-memory may be more than the machine has"));
  }
  if (!reservation) return std::nullopt;
  PerTensor<Placement> places = layout.Place(*reservation);
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    if (borrowed.at(tensor).region) places.at(tensor) = borrowed.at(tensor);
  }
  return places;
}

}  // namespace linalgd
