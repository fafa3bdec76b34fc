#include "server/call/admission.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/secrets.h"
#include "core/error.h"

namespace linalgd {
namespace {

// Beyond --max-calls there is this part more, for tenants that hold less than such a part.
constexpr int64_t kSpareSeatsPart = 8;
// --max-calls bounds what so small a call holds while it waits, and it must not be turned away for
// the sake of large ones.
constexpr int64_t kLargestUncountedWaiter = int64_t{16} << 10;

// Each of gRPC's threads may decode a pipeline of so many steps.
constexpr int kMostUncountedSteps = 1024;

// Each slab on a GPU takes a descriptor, and connections need them more.
int64_t MostDeviceSlabs() {
  constexpr rlim_t kMost = 32768;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::min(limit.rlim_cur / 4, kMost));
}

// Why a call that asked for a GPU's memory is refused for lack of the host's.
const char* NoteOnDevice(const wire::Request& request) {
  return request.on_device ? ". What is under 1 MiB, or finds no room in a GPU's --device-memory, "
                             "is kept on the host"
                           : "";
}

// The lower of the server's limit and a tenant's.
struct Bound {
  int64_t bytes;
  const char* flag;
  const char* setting;
  const Tenant* tenant;  // Null if it is the server's.

  // "--host-memory is 1 GiB".
  std::string Describe() const {
    return Cat(tenant != nullptr ? Cat("the ", setting, " of the tenant ", tenant->name()) : flag,
               " is ", FormatBytes(bytes));
  }
};

Bound HostBound(const Limits& limits, const Tenant& tenant) {
  const int64_t own = tenant.memory.bytes.limit;
  return {std::min(own, limits.host_memory), "--host-memory", "host_memory",
          own < limits.host_memory ? &tenant : nullptr};
}

Bound ResidentBound(const Limits& limits, const Tenant& tenant) {
  const int64_t own = tenant.memory.resident_bytes.limit;
  return {std::min(own, limits.resident_memory), "--resident-memory", "resident_memory",
          own < limits.resident_memory ? &tenant : nullptr};
}

}  // namespace

Admission::Admission(const Limits& limits)
    : limits_(limits),
      arena_(std::make_shared<Arena>(limits.host_memory, limits.resident_memory)),
      device_arena_(std::make_shared<DeviceArena>(MostDeviceSlabs(), Now)),
      residents_(limits.max_handles, Now),
      line_(*arena_, limits.admission_wait, limits.transport_memory() / 2),
      thread_(std::bind_front(&Admission::ServeLine, this)) {
  arena_->OnRelease([this] {
    if (line_.size() > 0) Stir();
  });
}

Admission::~Admission() { arena_->OnRelease(nullptr); }

Limits Admission::LimitsOf(const Tenant& tenant) const {
  Limits limits = limits_;
  limits.host_memory = HostBound(limits_, tenant).bytes;
  limits.resident_memory = ResidentBound(limits_, tenant).bytes;
  limits.max_calls = std::min(limits.max_calls, tenant.calls.limit.load());
  limits.max_handles = std::min(limits.max_handles, tenant.memory.handles.limit.load());
  limits.device_memory = 0;
  for (const auto& [gpu, use] : device_arena_->use()) limits.device_memory += use.budget;
  limits.device_memory = std::min(limits.device_memory, tenant.memory.device_bytes.limit.load());
  return limits;
}

void Admission::CheckSize(const wire::Request& request, const Need& need,
                          const Tenant& tenant) const {
  const auto refuse = [&](Reason reason, const auto&... why) {
    Fail(reason, request.program->Describe(), ": ", why...);
  };
  if (const Bound most = ResidentBound(limits_, tenant); need.kept_bytes() > most.bytes) {
    refuse(Reason::kResidentMemoryFull, "it would keep ", FormatBytes(need.kept_bytes()), ", but ",
           most.Describe(), NoteOnDevice(request));
  }
  if (const Bound most = HostBound(limits_, tenant); need.bytes() > most.bytes) {
    refuse(Reason::kCallTooLarge, "operands and results take ", FormatBytes(need.bytes()),
           ", most of it ", LargestTensor(*request.program), ", but ", most.Describe());
  }
  int64_t count = 0;
  double flops = 0;
  for (const auto& [plan, values, step] : request.program->computations) {
    count = SumOfSizes(count, plan.count());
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
    Reject(request.program->operation, ": `ttl_seconds` is ", ttl,
           "; expected more than 0 and at most ", longest);
  }
}

Admission::Seat Admission::TakeSeat(const TenantPtr& tenant) {
  // Seated before the look at `closed_`, so that a drain either sees this call or refuses it.
  const int64_t seated = ++seated_;
  const int64_t own = ++tenant->calls.used;
  Seat seat(nullptr, [this, tenant](void*) {
    --tenant->calls.used;
    --seated_;
  });
  if (closed_) Fail(Reason::kShuttingDown, "the server is shutting down");
  if (const int64_t most = tenant->calls.limit; own > most) {
    Fail(Reason::kTooManyCalls, "the tenant ", tenant->name(), " has its ", most,
         " calls in flight (its max_calls); retry shortly");
  }
  const int64_t spare = limits_.max_calls / kSpareSeatsPart;
  if (seated > limits_.max_calls + (own <= spare ? spare : 0)) {
    Fail(Reason::kTooManyCalls, "the server has its ", limits_.max_calls,
         " calls in flight (--max-calls); retry shortly");
  }
  return seat;
}

Placement Admission::BorrowShared(const wire::Request& request, const wire::Value& value,
                                  const wire::Shared& place) {
  if (value.bytes == 0) return {};
  Placement placement{arena_->Borrow(place.buffer), place.offset};
  if (!placement.region) placement.region = device_arena_->Borrow(place.buffer);
  if (!placement.region) {
    Fail(Reason::kUnknownBuffer, request.program->operation, ": the buffer of `", value.name,
         "` is not shared with this server, or was dropped while it was idle; share it again");
  }
  if (place.offset + value.bytes > placement.region->size) {
    Reject(request.program->operation, ": `", value.name, "` ends at byte ",
           place.offset + value.bytes, " of its buffer, which has ", placement.region->size);
  }
  return placement;
}

Admission::Seat Admission::TakeRoomToDecode(int steps) {
  if (steps <= kMostUncountedSteps) return nullptr;
  const int decoding = steps_in_decoding_ += steps;
  Seat room(nullptr, [this, steps](void*) { steps_in_decoding_ -= steps; });
  if (decoding > wire::kMostSteps) {
    Fail(Reason::kHostMemoryBusy,
         "the server is decoding other long pipelines or lists of items; retry shortly");
  }
  return room;
}

Borrowed Admission::Borrow(const wire::Request& request, const Tenant& tenant) {
  Borrowed borrowed{std::vector<Placement>(request.bindings.size())};
  std::set<const Segment*> buffers;
  for (size_t index = 0; index < request.bindings.size(); ++index) {
    const wire::Binding& binding = request.bindings[index];
    const auto borrow = [&](const wire::Shared& shared) {
      Placement place = BorrowShared(request, request.program->values[index], shared);
      if (place.region && !place.on_device() && buffers.insert(place.region->segment.get()).second)
        borrowed.buffer_bytes += place.region->size;
      return place;
    };
    if (binding.source == wire::Source::kHandle)
      borrowed.places[index] = residents_.Use(binding.message->handle(), tenant.memory).place;
    if (binding.shared) borrowed.places[index] = borrow(*binding.shared);
    if (binding.copied_from) borrowed.copies_in.push_back({index, borrow(*binding.copied_from)});
    if (binding.copied_to) borrowed.copies_out.push_back({index, borrow(*binding.copied_to)});
  }
  return borrowed;
}

void Admission::CountBuffers(const wire::Request& request, int64_t buffer_bytes, Need& need,
                             const Tenant& tenant) const {
  const int64_t total = need.bytes() + buffer_bytes;
  const Bound most = HostBound(limits_, tenant);
  if (total > most.bytes) {
    Fail(Reason::kCallTooLarge, request.program->operation,
         ": with the whole of its shared buffers it takes ", FormatBytes(total), ", but ",
         most.Describe());
  }
  // Plans make a call wait, but never too large. One that leaves them no room takes so much that
  // few such run at once.
  const int64_t room =
      most.bytes - std::max(total, ResidentBound(limits_, tenant).bytes + need.bytes());
  need.heap_bytes += std::min(PlanBytes(*request.program), std::max<int64_t>(room / 2, 0));
}

std::optional<Reservation> Admission::TryReserve(const Need& need, const TenantPtr& tenant) {
  if (!line_.IsOpenTo(tenant->memory)) return std::nullopt;
  Grant grant = arena_->Reserve(need, QuotaOf(tenant));
  auto* reservation = std::get_if<Reservation>(&grant);
  return reservation != nullptr ? std::optional(std::move(*reservation)) : std::nullopt;
}

Line::Id Admission::Wait(const wire::Request& request, const Tenant& tenant, Line::Waiter waiter) {
  // Calls end by themselves, but resident tensors do not. So a call that they leave no room must
  // not keep others waiting, and a retry would not help it.
  if (const auto error = WhyCrowdedOut(request, waiter.need, tenant, false)) throw Error(*error);
  waiter.held_bytes += PlanBytes(*request.program);
  if (waiter.held_bytes <= kLargestUncountedWaiter) waiter.held_bytes = 0;
  const Line::Id id = line_.Join(std::move(waiter), Now());
  Stir();
  return id;
}

void Admission::StopWaiting(Line::Id waiter) {
  line_.Leave(waiter);
  Stir();
}

std::optional<Error> Admission::WhyCrowdedOut(const wire::Request& request, const Need& need,
                                              const Tenant& tenant, bool to_keep) const {
  const auto crowds = [&](int64_t resident, int64_t most, int64_t most_resident) {
    return resident + need.bytes() > most ||
           (to_keep && need.kept_bytes() > 0 && resident + need.kept_bytes() > most_resident);
  };
  const auto full = [&](const auto&... why) {
    return Error(Reason::kResidentMemoryFull,
                 Cat(request.program->Describe(), " takes ", FormatBytes(need.bytes()),
                     " and keeps ", FormatBytes(need.kept_bytes()), " of it, but ", why...,
                     "; release some", NoteOnDevice(request)));
  };
  const Quota& quota = tenant.memory;
  if (const int64_t own = quota.resident_bytes.used;
      crowds(own, quota.bytes.limit, quota.resident_bytes.limit)) {
    return full("the tenant ", tenant.name(), " has ", FormatBytes(own), " resident, and ",
                ResidentBound(limits_, tenant).Describe(), " and ",
                HostBound(limits_, tenant).Describe());
  }
  const int64_t slabs = arena_->use().resident;
  if (!crowds(slabs, limits_.host_memory, limits_.resident_memory)) return std::nullopt;
  return full(FormatBytes(residents_.use().bytes), " of resident tensors hold slabs of ",
              FormatBytes(slabs), ", with --resident-memory at ",
              FormatBytes(limits_.resident_memory), " and --host-memory at ",
              FormatBytes(limits_.host_memory));
}

Error Admission::Explain(Shortage shortage, const wire::Request& request, const Need& need,
                         const Tenant& tenant) const {
  if (shortage == Shortage::kRoomToWait) return limits_.NoRoomForMessages();
  if (const auto error = WhyCrowdedOut(request, need, tenant, true)) return *error;
  std::string why =
      Cat("other calls hold the ", FormatBytes(limits_.host_memory), " of --host-memory");
  if (shortage == Shortage::kMachine) {
    why = "the system refused it, so --host-memory may be more than the machine has";
  } else if (shortage == Shortage::kQuota || shortage == Shortage::kResidentQuota) {
    why = Cat("other calls of the tenant ", tenant.name(), " hold its host_memory");
  }
  return {Reason::kHostMemoryBusy,
          Cat("no room for ", FormatBytes(need.bytes()), " of tensors: ", why, "; retry shortly")};
}

std::string Admission::Share(std::shared_ptr<Segment> buffer, const TenantPtr& tenant) {
  if (buffer->on_device()) return ShareOnDevice(std::move(buffer), tenant);
  const int64_t size = buffer->size();
  const int64_t own = tenant->memory.shared_bytes.limit;
  const std::string whose = own < arena_->guest_budget()
                                ? "the host_memory of the tenant " + tenant->name()
                                : "--host-memory";
  if (const int64_t most = std::min(own, arena_->guest_budget()); size > most) {
    Fail(Reason::kCallTooLarge, "the buffer has ", FormatBytes(size), ", but ", whose, " leaves ",
         FormatBytes(most), " for shared buffers");
  }
  std::string name = NewSecret();
  if (!line_.IsOpenTo(tenant->memory) || !arena_->Adopt(name, std::move(buffer), QuotaOf(tenant))) {
    Fail(Reason::kHostMemoryBusy, "no room for a buffer of ", FormatBytes(size), " in ", whose,
         "; retry shortly");
  }
  return name;
}

std::string Admission::ShareOnDevice(std::shared_ptr<Segment> buffer, const TenantPtr& tenant) {
  const int64_t size = buffer->size();
  if (!device_arena_->IsOpen(buffer->gpu())) throw UnreachableBuffer(buffer->gpu());
  const int64_t own = tenant->memory.device_bytes.limit;
  const int64_t budget = device_arena_->use().at(buffer->gpu()).budget;
  const Bound most{std::min(own, budget), "--device-memory", "device_memory",
                   own < budget ? tenant.get() : nullptr};
  if (size > most.bytes)
    Fail(Reason::kCallTooLarge, "the buffer has ", FormatBytes(size), ", but ", most.Describe());
  std::string name = NewSecret();
  if (!device_arena_->Adopt(name, std::move(buffer), QuotaOf(tenant))) {
    Fail(Reason::kDeviceMemoryBusy, "no room for a buffer of ", FormatBytes(size),
         " on the GPU: ", most.Describe(),
         "; retry shortly, or send the elements through the host");
  }
  return name;
}

bool Admission::Hosts(const std::string& buffer) const {
  return arena_->Hosts(buffer) || device_arena_->Hosts(buffer);
}

void Admission::Disown(const std::string& buffer) {
  arena_->Disown(buffer);
  device_arena_->Disown(buffer);
}

void Admission::ServeLine(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Time next = std::min(line_.Serve(Now()), Now() + std::chrono::hours(1));
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, next, [this] { return stirred_; });
    stirred_ = false;
  }
}

void Admission::Stir() {
  const std::scoped_lock lock(mutex_);
  stirred_ = true;
  changed_.notify_one();
}

}  // namespace linalgd
