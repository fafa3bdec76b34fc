#include "server/call/staging.h"

#include <algorithm>
#include <utility>

#include "memory/residents.h"

namespace linalgd {
namespace {

bool IsGuest(const Placement& place) { return place.region->segment->use() == Use::kGuest; }

bool IsLost(const Placement& place) {
  return place.on_device() && place.region->segment->is_lost();
}

}  // namespace

Error UnreachableBuffer(std::string_view gpu) {
  return {Reason::kUnknownDevice,
          Cat("no worker can reach the buffer on ", Excerpt(gpu),
              ": that GPU is not in service here, or the buffer is not its memory from cuMemCreate "
              "of the size that was given; send the elements through the host")};
}

Staging::Staging(const wire::Request& request, Borrowed& borrowed, DeviceArena& slabs,
                 const QuotaPtr& quota) {
  const wire::Program& program = *request.program;
  FollowOperands(borrowed, slabs);
  if (request.on_device) TakeSlabs(program, borrowed, slabs, quota);
  if (!is_tied_) return;

  const auto take_over = [&](std::vector<Copy>& copies, Others& transfers) {
    std::erase_if(copies, [&](const Copy& copy) {
      if (!copy.buffer.on_device() && !borrowed.places[copy.value].on_device()) return false;
      transfers.emplace(copy.value, copy.buffer);
      return true;
    });
  };
  take_over(borrowed.copies_in, in_);
  take_over(borrowed.copies_out, out_);
  for (size_t value = 0; value < borrowed.places.size(); ++value) {
    if (!borrowed.places[value].on_device()) continue;
    const wire::Source source = request.bindings[value].source;
    if (source == wire::Source::kMessage || source == wire::Source::kChunks) {
      in_.emplace(value, Placement());
    } else if (program.values[value].fetched && !request.has_reply_to) {
      out_.emplace(value, Placement());
    } else {
      continue;
    }
    twins_.emplace(value, Placement());
  }
}

// A client's buffers cannot move, so they choose the GPU. Otherwise the most bytes of handles do.
void Staging::FollowOperands(Borrowed& borrowed, const DeviceArena& slabs) {
  std::map<std::string, int64_t> handle_bytes;
  const auto note = [&](const Placement& place) {
    if (!place.on_device()) return;
    const std::string& gpu = place.region->segment->gpu();
    if (!IsGuest(place)) {
      handle_bytes[gpu] += place.region->size;
      return;
    }
    if (!gpu_.empty() && gpu_ != gpu) Reject("the call's shared buffers lie on two GPUs");
    if (!slabs.IsOpen(gpu) || IsLost(place)) throw UnreachableBuffer(gpu);
    gpu_ = gpu;
  };
  std::ranges::for_each(borrowed.places, note);
  std::ranges::for_each(borrowed.copies_in, note, &Copy::buffer);
  std::ranges::for_each(borrowed.copies_out, note, &Copy::buffer);
  if (gpu_.empty() && !handle_bytes.empty()) {
    gpu_ =
        std::ranges::max_element(handle_bytes, {}, [](const auto& on) { return on.second; })->first;
  }
  is_tied_ = !gpu_.empty();
  for (size_t value = 0; is_tied_ && value < borrowed.places.size(); ++value) {
    Placement& place = borrowed.places[value];
    if (place.on_device() && place.region->segment->gpu() != gpu_)
      fetches_.emplace(value, std::exchange(place, {}));
  }
}

// What finds no room there is an ordinary resident tensor.
void Staging::TakeSlabs(const wire::Program& program, Borrowed& borrowed, DeviceArena& slabs,
                        const QuotaPtr& quota) {
  for (size_t index = 0; index < program.values.size(); ++index) {
    const wire::Value& value = program.values[index];
    if (!value.kept || value.bytes < kSmallestDeviceTensor) continue;
    if (gpu_.empty()) gpu_ = slabs.Choose(SlabBytesFor(value.bytes), *quota);
    if (gpu_.empty()) return;
    borrowed.places[index].region = slabs.Reserve(gpu_, value.bytes, quota);
    if (borrowed.places[index].region) {
      is_tied_ = true;
    } else {
      homeless_bytes_ = SumOfSizes(homeless_bytes_, SlabBytesFor(value.bytes));
    }
  }
}

void Staging::Surround(const wire::Program& program, std::span<const Placement> places,
                       Call& call) const {
  if (!is_tied_) return;
  const auto transfer = [&](size_t value, const Placement& other, bool inwards) {
    const Placement& end = other.region ? other : twins_.at(value);
    return TransferStep(program.values[value].dtype, program.values[value].bytes,
                        inwards ? end : places[value], inwards ? places[value] : end);
  };
  std::vector<PlacedStep> before;
  for (const Others* others : {&fetches_, &in_}) {
    for (const auto& [value, other] : *others) before.push_back(transfer(value, other, true));
  }
  call.steps.insert(call.steps.begin(), before.begin(), before.end());
  for (const auto& [value, other] : out_) call.steps.push_back(transfer(value, other, false));
  call.gpu = gpu_;
  call.fetches = fetches_.size();
}

size_t Staging::CountUnsupplied(size_t waiting, size_t own) const {
  const bool from_twin = std::ranges::any_of(in_, [](const auto& in) { return !in.second.region; });
  return out_.size() + (from_twin ? fetches_.size() + in_.size() + own : waiting);
}

std::optional<Error> Staging::WhyLost(const wire::Program& program,
                                      std::span<const Placement> places) const {
  if (!is_tied_) return std::nullopt;
  std::optional<Error> why;
  const auto examine = [&](size_t value, const Placement& place) {
    if (!IsLost(place) || (why && why->reason() != Reason::kDeviceMemoryBusy)) return;
    if (IsGuest(place)) {
      why = UnreachableBuffer(gpu_);
    } else if (program.values[value].origin == wire::Origin::kHandle) {
      why = TensorLost();
    } else {
      why = Error(Reason::kDeviceMemoryBusy,
                  Cat("the GPU had no room for `", program.values[value].name,
                      "`, though --device-memory has; retry shortly, and it is kept elsewhere"));
    }
  };
  for (size_t value = 0; value < places.size(); ++value) examine(value, places[value]);
  for (const Others* others : {&fetches_, &in_, &out_}) {
    for (const auto& [value, other] : *others) examine(value, other);
  }
  return why;
}

}  // namespace linalgd
