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
// Time enough for a client to make the call for which it has shared a buffer.
constexpr Duration kBufferGrace = 1s;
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
  DropIf(known, [](const Slab&) { return true; });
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
  DropIf(known, [](const Slab&) { return true; });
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
    slab = Add(known, std::make_shared<Segment>(gpu, size));
  } else {
    if (size <= BudgetOf(known)) known.shortfall = std::max(known.shortfall, size);
    return nullptr;
  }
  SetOwner(known, *slab, quota);
  return Lend(known, slab, lock);
}

int64_t DeviceArena::TakeShortfall(const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(gpus_[gpu].shortfall, 0);
}

int64_t DeviceArena::Squeeze(const std::string& gpu, double share) {
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu];
  int64_t real = 0;
  for (const Slab& slab : known.slabs) real += slab.segment->is_lost() ? 0 : slab.segment->size();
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
  if (!fits()) DropIf(gpu, [&](const Slab& slab) { return !slab.is_guest() && !fits(); });
  const Time cutoff = clock_() - kBufferGrace;
  if (!fits()) DropIf(gpu, [&](const Slab& slab) { return slab.last_used <= cutoff && !fits(); });
  return fits();
}

void DeviceArena::DropIf(Gpu& gpu, const std::function<bool(const Slab&)>& unwanted) {
  for (auto next = gpu.slabs.begin(); next != gpu.slabs.end();) {
    const auto slab = next++;
    if (slab->users == 0 && unwanted(*slab)) Drop(gpu, slab);
  }
}

DeviceArena::Slabs::iterator DeviceArena::Add(Gpu& gpu, std::shared_ptr<Segment> segment) {
  ++slab_count_;
  gpu.use.held += segment->size();
  return gpu.slabs.insert(gpu.slabs.end(), {.segment = std::move(segment), .last_used = clock_()});
}

void DeviceArena::Drop(Gpu& gpu, Slabs::iterator slab) {
  SetOwner(gpu, *slab, nullptr);
  --slab_count_;
  gpu.use.held -= slab->segment->size();
  guests_.erase(slab->name);
  gpu.slabs.erase(slab);
}

void DeviceArena::SetOwner(Gpu& gpu, Slab& slab, QuotaPtr owner) {
  const auto count = [&](int64_t bytes) {
    if (!slab.owner) return;
    slab.owner->device_bytes.used += bytes;
    (slab.is_guest() ? gpu.use.shared : gpu.use.used) += bytes;
  };
  count(-slab.segment->size());
  slab.owner = std::move(owner);
  count(slab.segment->size());
}

RegionPtr DeviceArena::Lend(Gpu& gpu, Slabs::iterator slab, std::unique_lock<std::mutex>& lock) {
  ++slab->users;
  lock.unlock();  // A failure to allocate runs the deleter.
  return {new Region{slab->segment, 0, slab->segment->size()},
          [arena = shared_from_this(), &gpu, slab](const Region* region) {
            delete region;
            arena->Release(gpu, slab);
          }};
}

void DeviceArena::Release(Gpu& gpu, Slabs::iterator slab) {
  const std::scoped_lock lock(mutex_);
  slab->last_used = clock_();
  if (--slab->users > 0) return;
  const bool is_spare = slab->is_guest() ? slab->name.empty() : gpu.use.held > BudgetOf(gpu);
  if (is_spare || !gpu.is_open || slab->segment->is_lost()) {
    Drop(gpu, slab);
  } else if (!slab->is_guest()) {
    SetOwner(gpu, *slab, nullptr);
    gpu.slabs.splice(gpu.slabs.begin(), gpu.slabs, slab);
  }
}

bool DeviceArena::Adopt(const std::string& name, std::shared_ptr<Segment> buffer,
                        const QuotaPtr& quota) {
  const int64_t size = buffer->size();
  const std::scoped_lock lock(mutex_);
  const auto found = gpus_.find(buffer->gpu());
  if (found == gpus_.end() || !found->second.is_open) return false;
  Gpu& gpu = found->second;
  const auto allowed = [&] { return quota->device_bytes.HasRoomFor(size); };
  const Time cutoff = clock_() - kBufferGrace;
  DropIf(gpu, [&](const Slab& slab) {
    return !allowed() && slab.owner == quota && slab.last_used <= cutoff;
  });
  if (!allowed()) return false;
  if (!MakeRoom(gpu, size)) {
    if (size <= BudgetOf(gpu)) gpu.shortfall = std::max(gpu.shortfall, size);
    return false;
  }
  const auto slab = Add(gpu, std::move(buffer));
  slab->name = name;
  SetOwner(gpu, *slab, quota);
  guests_.emplace(name, slab);
  return true;
}

RegionPtr DeviceArena::Borrow(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto found = guests_.find(name);
  if (found == guests_.end()) return nullptr;
  return Lend(gpus_.at(found->second->segment->gpu()), found->second, lock);
}

bool DeviceArena::Hosts(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return guests_.contains(name);
}

void DeviceArena::Disown(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto guest = guests_.extract(name);
  if (!guest) return;
  const Slabs::iterator slab = guest.mapped();
  slab->name.clear();
  if (slab->users == 0) Drop(gpus_.at(slab->segment->gpu()), slab);
}

void DeviceArena::Trim() {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  for (auto& [uuid, gpu] : gpus_) {
    DropIf(gpu, [&](const Slab& slab) {
      return now - slab.last_used >= (slab.is_guest() ? kIdleBufferLife : kIdleSlabLife);
    });
  }
}

std::map<std::string, DeviceUse> DeviceArena::use() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, DeviceUse> all;
  for (const auto& [uuid, gpu] : gpus_) all.emplace(uuid, gpu.use);
  return all;
}

}  // namespace linalgd
