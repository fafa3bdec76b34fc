#include "server/call/admission.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "server/call/footprint.h"

namespace linalgd {
namespace {

[[noreturn]] void RefuseForNow(int64_t bytes, std::string_view why) {
  Fail(Reason::kHostMemoryBusy, "no room for ", FormatBytes(bytes), " of tensors: ", why,
       "; retry shortly");
}

}  // namespace

void Admission::CheckSize(const wire::Request& request) const {
  const auto refuse = [&](Reason reason, const auto&... why) {
    Fail(reason, request.Describe(), ": ", why...);
  };
  const int64_t kept = KeptBytes(request);
  if (kept > limits_.resident_memory) {
    refuse(Reason::kResidentMemoryFull, "it would keep ", FormatBytes(kept),
           ", but --resident-memory is ", FormatBytes(limits_.resident_memory));
  }
  if (const int64_t bytes = LayoutOf(request).bytes() + kept; bytes > limits_.host_memory) {
    refuse(Reason::kCallTooLarge, "operands and results take ", FormatBytes(bytes), ", most of it ",
           LargestTensor(request), ", but --host-memory is ", FormatBytes(limits_.host_memory));
  }
  int64_t count = 0;
  double flops = 0;
  for (const auto& [plan, values] : request.computations) {
    count = SumOfSizes(count, plan.problem.batch.count());
    flops += EstimateFlops(plan.cost, plan.problem);
  }
  if (count > limits_.max_matrices) {
    refuse(Reason::kTooManyMatrices, "the batch has ", count, " matrices, but --max-matrices is ",
           limits_.max_matrices);
  }
  if (flops > limits_.max_flops) {
    refuse(Reason::kTooMuchWork, "it takes about ", flops, " operations, but --max-flops is ",
           limits_.max_flops);
  }
  const double longest = ToSeconds(Limits::kLongestTtl);
  if (const double ttl = request.ttl_seconds.value_or(longest);
      std::isnan(ttl) || ttl <= 0 || ttl > longest) {
    Reject(request.operation, ": `ttl_seconds` is ", ttl, "; expected more than 0 and at most ",
           longest);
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

Placement Admission::Borrow(const wire::Request& request, const wire::Value& value,
                            const wire::Value::Shared& place) {
  if (value.bytes == 0) return {};
  Placement placement{arena_->Borrow(place.buffer), place.offset};
  if (!placement.region) {
    Fail(Reason::kUnknownBuffer, request.operation, ": the buffer of `", value.name,
         "` is not shared with this server, or was dropped while it was idle; share it again");
  }
  if (place.offset + value.bytes > placement.region->size) {
    Reject(request.operation, ": `", value.name, "` ends at byte ", place.offset + value.bytes,
           " of its buffer, which has ", placement.region->size);
  }
  return placement;
}

// The places of the values that exist already.
std::vector<Placement> Admission::BorrowAll(const wire::Request& request, int64_t own_bytes) {
  std::vector<Placement> places(request.values.size());
  std::set<const Segment*> buffers;
  int64_t total = own_bytes;
  for (size_t index = 0; index < places.size(); ++index) {
    const wire::Value& value = request.values[index];
    Placement& place = places[index];
    if (value.source == wire::Source::kHandle)
      place = residents_.Use(value.message->handle()).place;
    if (!value.shared) continue;
    place = Borrow(request, value, *value.shared);
    if (place.region && buffers.insert(place.region->segment.get()).second)
      total += place.region->size;
  }
  if (total > limits_.host_memory) {
    Fail(Reason::kCallTooLarge, request.operation,
         ": with the whole of its shared buffers it takes ", FormatBytes(total),
         ", but --host-memory is ", FormatBytes(limits_.host_memory));
  }
  return places;
}

std::vector<Placement> Admission::Reserve(const wire::Request& request, Time deadline) {
  const int64_t kept = KeptBytes(request);
  const int64_t bytes = LayoutOf(request).bytes() + kept;
  // Calls end by themselves, but resident tensors do not. So a call that they leave no room must
  // not keep others waiting, and a retry would not help it.
  const auto crowded_out = [&] { return arena_->use().resident + bytes > limits_.host_memory; };
  if (!crowded_out()) {
    if (auto places = TryReserve(request, deadline)) return std::move(*places);
  }
  const int64_t slabs = arena_->use().resident;
  if (crowded_out() || slabs + kept > limits_.resident_memory) {
    Fail(Reason::kResidentMemoryFull, request.Describe(), " takes ", FormatBytes(bytes),
         " and keeps ", FormatBytes(kept), " of it, but ", FormatBytes(residents_.use().bytes),
         " of resident tensors hold slabs of ", FormatBytes(slabs), ", with --resident-memory at ",
         FormatBytes(limits_.resident_memory), " and --host-memory at ",
         FormatBytes(limits_.host_memory), "; release some");
  }
  RefuseForNow(bytes,
               Cat("other calls hold the ", FormatBytes(limits_.host_memory), " of --host-memory"));
}

bool Admission::TryReserveKept(const wire::Request& request, Time deadline,
                               std::vector<Placement>& places) {
  for (size_t index = 0; index < places.size(); ++index) {
    const wire::Value& value = request.values[index];
    if (!value.kept || value.bytes == 0) continue;
    places[index].region = arena_->ReserveResident(UseOf(value), Aligned(value.bytes), deadline);
    if (!places[index].region) return false;
  }
  return true;
}

std::optional<std::vector<Placement>> Admission::TryReserve(const wire::Request& request,
                                                            Time deadline) {
  const Layout layout = LayoutOf(request);
  // First, so that making room cannot drop them.
  std::vector<Placement> places = BorrowAll(request, layout.bytes());
  deadline = std::min(deadline, Now() + limits_.admission_wait);
  std::optional<Reservation> reservation;
  try {
    if (!TryReserveKept(request, deadline, places)) return std::nullopt;
    reservation = arena_->Reserve(layout.input_bytes(), layout.output_bytes(), deadline);
  } catch (const std::system_error& error) {
    RefuseForNow(layout.bytes(),
                 Cat(error.what(), ", so --host-memory may be more than the machine has"));
  }
  if (!reservation) return std::nullopt;
  std::vector<Placement> own = layout.Place(*reservation);
  for (size_t index = 0; index < places.size(); ++index) {
    const wire::Value& value = request.values[index];
    if (own[index].region) places[index] = std::move(own[index]);
    if (value.source != wire::Source::kHandle) places[index].mirror = MirrorFor(value);
    if (value.heir_of >= 0) places[index] = places[value.heir_of];
  }
  return places;
}

}  // namespace linalgd
