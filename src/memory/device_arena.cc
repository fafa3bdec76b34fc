#include "memory/device_arena.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// A loop uses its slabs again sooner than this, and other users of the GPU want the memory.
constexpr Duration kIdleSlabLife = 1s;
constexpr Duration kIdleBufferLife = 60s;
constexpr Duration kSqueezeTime = 10s;

}  // namespace

void DeviceArena::Open(const std::string& gpu, int64_t budget) {
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu];
  known.is_open = true;
  known.use.budget = budget;
}

void DeviceArena::Close(const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu];
  known.is_open = false;
  DropAll(known);
}

bool DeviceArena::IsOpen(const std::string& gpu) const {
  const std::scoped_lock lock(mutex_);
  const auto found = gpus_.find(gpu);
  return found != gpus_.end() && found->second.is_open;
}

void DeviceArena::Lose(const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu];
  for (const Slab& slab : known.slabs) slab.segment->Lose();
  for (const Guest& guest : known.guests.all()) guest.segment->Lose();
  DropAll(known);
}

int64_t DeviceArena::BudgetOf(const Gpu& gpu) const {
  return clock_() < gpu.squeezed_until ? std::min(gpu.squeezed_budget, gpu.use.budget)
                                       : gpu.use.budget;
}

std::string DeviceArena::Choose(int64_t bytes, const Quota& quota) const {
  const std::scoped_lock lock(mutex_);
  std::string chosen;
  std::tuple<bool, int64_t, int64_t> best;
  for (const auto& [uuid, gpu] : gpus_) {
    if (!gpu.is_open) continue;
    if (gpus_.size() == 1) return uuid;
    int64_t own = 0;
    for (const Slab& slab : gpu.slabs) own += slab.owner.get() == &quota ? slab.segment->size() : 0;
    for (const Guest& guest : gpu.guests.all())
      own += guest.quota.get() == &quota ? guest.segment->size() : 0;
    const int64_t room = BudgetOf(gpu) - gpu.use.used - gpu.use.shared;
    const std::tuple merit(room >= bytes, own, room);
    if (chosen.empty() || merit > best) std::tie(chosen, best) = std::pair(uuid, merit);
  }
  return chosen;
}

bool DeviceArena::HasRoom(const std::string& gpu, int64_t bytes, const Quota& quota) const {
  const std::scoped_lock lock(mutex_);
  const auto found = gpus_.find(gpu);
  if (found == gpus_.end() || !found->second.is_open) return false;
  const DeviceUse& use = found->second.use;
  return quota.device_bytes.HasRoomFor(bytes) && slab_count_ < most_slabs_ &&
         use.used + use.shared + bytes <= BudgetOf(found->second);
}

RegionPtr DeviceArena::Reserve(const std::string& gpu, int64_t bytes, const QuotaPtr& quota) {
  const int64_t size = SlabBytesFor(bytes);
  std::unique_lock lock(mutex_);
  const auto found = gpus_.find(gpu);
  if (found == gpus_.end() || !found->second.is_open || !quota->device_bytes.HasRoomFor(size))
    return nullptr;
  Gpu& known = found->second;
  // Idle slabs come first, so the search ends at the first that has an owner.
  auto slab = std::ranges::find_if(
      known.slabs, [&](const Slab& each) { return each.owner || each.segment->size() == size; });
  if (slab != known.slabs.end() && !slab->owner) {
    known.slabs.splice(known.slabs.end(), known.slabs, slab);
  } else if (MakeRoom(known, size)) {
    slab = known.slabs.insert(known.slabs.end(), {std::make_shared<Segment>(gpu, size)});
    CountHeld(known, size);
  } else {
    if (size <= BudgetOf(known)) known.shortfall = std::max(known.shortfall, size);
    return nullptr;
  }
  slab->owner = quota;
  quota->device_bytes.used += size;
  known.use.used += size;
  lock.unlock();  // A failure to allocate runs the deleter.
  return {new Region{slab->segment, 0, size},
          [arena = shared_from_this(), &known, slab](const Region* region) {
            delete region;
            arena->Release(known, slab);
          }};
}

int64_t DeviceArena::TakeShortfall(const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(gpus_[gpu].shortfall, 0);
}

int64_t DeviceArena::Squeeze(const std::string& gpu, double share) {
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu];
  int64_t real = 0;
  const auto count = [&](const Segment& segment) {
    real += segment.is_lost() ? 0 : segment.size();
  };
  for (const Slab& slab : known.slabs) count(*slab.segment);
  for (const Guest& guest : known.guests.all()) count(*guest.segment);
  known.squeezed_budget =
      static_cast<int64_t>(share * static_cast<double>(std::min(real, BudgetOf(known))));
  known.squeezed_until = clock_() + kSqueezeTime;
  const int64_t before = known.use.held;
  MakeRoom(known, 0);
  return before - known.use.held;
}

bool DeviceArena::MakeRoom(Gpu& gpu, int64_t bytes) {
  const int64_t budget = BudgetOf(gpu);
  const auto fits = [&] { return gpu.use.held + bytes <= budget && slab_count_ < most_slabs_; };
  if (bytes > budget) return false;
  if (!fits()) DropSlabs(gpu, [&](const Slab&) { return !fits(); });
  const Time cutoff = clock_() - kGuestGrace;
  if (!fits())
    DropGuests(gpu, [&](const Guest& guest) { return guest.IsIdleSince(cutoff) && !fits(); });
  return fits();
}

void DeviceArena::DropSlabs(Gpu& gpu, const std::function<bool(const Slab&)>& unwanted) {
  std::erase_if(gpu.slabs, [&](const Slab& slab) {
    if (slab.owner || !unwanted(slab)) return false;
    CountHeld(gpu, -slab.segment->size());
    return true;
  });
}

void DeviceArena::DropGuests(Gpu& gpu, const std::function<bool(const Guest&)>& unwanted) {
  gpu.guests.Offer([&](const Guest& guest) {
    if (!unwanted(guest)) return false;
    const int64_t size = guest.segment->size();
    guest.quota->device_bytes.used -= size;
    gpu.use.shared -= size;
    CountHeld(gpu, -size);
    return true;
  });
}

void DeviceArena::DropAll(Gpu& gpu) {
  DropSlabs(gpu, [](const Slab&) { return true; });
  DropGuests(gpu, [](const Guest&) { return true; });
}

void DeviceArena::CountHeld(Gpu& gpu, int64_t bytes) {
  slab_count_ += bytes > 0 ? 1 : -1;
  gpu.use.held += bytes;
}

void DeviceArena::Release(Gpu& gpu, Slabs::iterator slab) {
  const std::scoped_lock lock(mutex_);
  const int64_t size = slab->segment->size();
  std::exchange(slab->owner, nullptr)->device_bytes.used -= size;
  gpu.use.used -= size;
  slab->last_used = clock_();
  if (gpu.use.held > BudgetOf(gpu) || !gpu.is_open || slab->segment->is_lost()) {
    CountHeld(gpu, -size);
    gpu.slabs.erase(slab);
  } else {
    gpu.slabs.splice(gpu.slabs.begin(), gpu.slabs, slab);
  }
}

void DeviceArena::Return(Gpu& gpu, Guest& guest) {
  const std::scoped_lock lock(mutex_);
  guest.Return(clock_());
  if (guest.disowned || !gpu.is_open || guest.segment->is_lost())
    DropGuests(gpu, [&](const Guest& each) { return &each == &guest; });
}

bool DeviceArena::Adopt(const std::string& name, std::shared_ptr<Segment> buffer,
                        const QuotaPtr& quota) {
  const int64_t size = buffer->size();
  const std::scoped_lock lock(mutex_);
  const auto found = gpus_.find(buffer->gpu());
  if (found == gpus_.end() || !found->second.is_open) return false;
  Gpu& gpu = found->second;
  const auto allowed = [&] { return quota->device_bytes.HasRoomFor(size); };
  const Time cutoff = clock_() - kGuestGrace;
  DropGuests(gpu, [&](const Guest& guest) {
    return !allowed() && guest.quota == quota && guest.IsIdleSince(cutoff);
  });
  if (!allowed()) return false;
  if (!MakeRoom(gpu, size)) {
    if (size <= BudgetOf(gpu)) gpu.shortfall = std::max(gpu.shortfall, size);
    return false;
  }
  gpu.guests.Add(name, {std::move(buffer), quota, clock_()});
  quota->device_bytes.used += size;
  gpu.use.shared += size;
  CountHeld(gpu, size);
  return true;
}

RegionPtr DeviceArena::Borrow(const std::string& name) {
  std::unique_lock lock(mutex_);
  for (Gpu& gpu : std::views::values(gpus_)) {
    Guest* guest = gpu.guests.Borrow(name);
    if (guest == nullptr) continue;
    lock.unlock();
    return {new Region{guest->segment, 0, guest->segment->size()},
            [arena = shared_from_this(), &gpu, guest](const Region* region) {
              delete region;
              arena->Return(gpu, *guest);
            }};
  }
  return nullptr;
}

bool DeviceArena::Hosts(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(gpus_, [&](const auto& gpu) { return gpu.second.guests.Hosts(name); });
}

void DeviceArena::Disown(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  for (auto& [uuid, gpu] : gpus_) {
    gpu.guests.Disown(name);
    DropGuests(gpu, &Guest::disowned);
  }
}

void DeviceArena::Trim() {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  for (auto& [uuid, gpu] : gpus_) {
    DropSlabs(gpu, [&](const Slab& slab) { return now - slab.last_used >= kIdleSlabLife; });
    DropGuests(gpu, [&](const Guest& guest) { return guest.IsIdleSince(now - kIdleBufferLife); });
  }
}

std::map<std::string, DeviceUse> DeviceArena::use() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, DeviceUse> all;
  for (const auto& [uuid, gpu] : gpus_) all.emplace(uuid, gpu.use);
  return all;
}

}  // namespace linalgd
