#include "memory/arena.h"

#include <algorithm>
#include <system_error>

#include "core/shape.h"

namespace linalgd {
namespace {

constexpr int64_t kFirstSlab = int64_t{2} << 20;
constexpr int64_t kLargestSlab = int64_t{64} << 20;
// One live tensor holds its whole slab, for as long as its owner likes.
constexpr int64_t kLargestResidentSlab = int64_t{16} << 20;

}  // namespace

int64_t Need::kept_bytes() const {
  int64_t total = 0;
  for (const Kept& tensor : kept) total = SumOfSizes(total, tensor.bytes);
  return total;
}

int64_t Need::bytes() const {
  return SumOfSizes(SumOfSizes(input_bytes, output_bytes), SumOfSizes(heap_bytes, kept_bytes()));
}

Arena::Arena(int64_t budget, int64_t resident_budget)
    : budget_(budget),
      resident_budget_(resident_budget),
      largest_slab_(Aligned(std::min(kLargestSlab, budget / 8))) {}

Grant Arena::Reserve(const Need& need, const QuotaPtr& quota) {
  std::vector<Claim> claims;  // The kept tensors, and then the heap, the input and the output.
  claims.reserve(need.kept.size() + 3);
  {
    const std::scoped_lock lock(mutex_);
    std::optional<Shortage> shortage;
    try {
      shortage = ClaimAll(need, quota, claims);
    } catch (const std::system_error&) {
      shortage = Shortage::kMachine;
    }
    if (shortage) {
      ReleaseAfter(0, claims);
      return *shortage;
    }
    quota->bytes.used += need.bytes();
    quota->resident_bytes.used += need.kept_bytes();
  }
  Reservation reservation;
  auto claim = claims.begin();
  while (reservation.kept.size() < need.kept.size())
    reservation.kept.push_back(Own(*claim++, quota));
  for (RegionPtr* region : {&reservation.heap, &reservation.input, &reservation.output}) {
    *region = Own(*claim++, quota);
  }
  return reservation;
}

void Arena::OnRelease(std::function<void()> listener) {
  const std::scoped_lock lock(mutex_);
  on_release_ = std::move(listener);
}

std::optional<Shortage> Arena::ClaimAll(const Need& need, const QuotaPtr& quota,
                                        std::vector<Claim>& claims) {
  if (!quota->resident_bytes.HasRoomFor(need.kept_bytes())) return Shortage::kResidentQuota;
  if (!quota->bytes.HasRoomFor(need.bytes())) TakeIdleGuests(Now() - kGuestGrace, quota.get());
  if (!quota->bytes.HasRoomFor(need.bytes())) return Shortage::kQuota;
  for (const auto& [use, bytes] : need.kept) {
    const auto attempt = [&] {
      const std::optional<Claim> claim = ClaimOne(use, bytes, 0, true);
      if (claim) claims.push_back(*claim);
      return claim.has_value();
    };
    if (attempt() || (!TakeIdle(Time::max(), true).empty() && attempt())) continue;
    if (resident_ + bytes > resident_budget_) return Shortage::kResidentMemory;
    if (!MakeRoomFor(attempt)) return Shortage::kMemory;
  }
  if (used_ + need.bytes() - need.kept_bytes() > budget_ ||
      !MakeRoomFor([&] { return ClaimForCall(need, claims); })) {
    return Shortage::kMemory;
  }
  return std::nullopt;
}

bool Arena::ClaimForCall(const Need& need, std::vector<Claim>& claims) {
  if (mapped_ + need.heap_bytes > budget_) return false;
  const size_t before = claims.size();
  mapped_ += need.heap_bytes;
  used_ += need.heap_bytes;
  claims.push_back({.size = need.heap_bytes});
  if (const auto input = ClaimOne(Use::kInput, need.input_bytes, need.output_bytes)) {
    claims.push_back(*input);
    if (const auto output = ClaimOne(Use::kOutput, need.output_bytes, 0)) {
      claims.push_back(*output);
      return true;
    }
  }
  ReleaseAfter(before, claims);
  return false;
}

// Idle slabs of the wrong size or use may be all that is in the way.
bool Arena::MakeRoomFor(const std::function<bool()>& attempt) {
  if (attempt() || (!TakeIdle(Time::max()).empty() && attempt())) return true;
  if (TakeIdleGuests(Now() - kGuestGrace).empty()) return false;
  TakeIdle(Time::max());  // What the last attempt has mapped.
  return attempt();
}

// A new slab leaves `leave` bytes of the budget if it can.
std::optional<Arena::Claim> Arena::ClaimOne(Use use, int64_t size, int64_t leave, bool resident) {
  if (size == 0) return Claim{};
  const auto cut = [&](Slab& slab, int64_t offset) {
    slab.used += size;
    used_ += size;
    return Claim{&slab, offset, size};
  };

  const int64_t largest =
      resident ? std::min(kLargestResidentSlab, resident_budget_ / 64) : largest_slab_;
  // A small tensor must not keep a huge segment alive.
  const int64_t most = std::max(largest, size + (resident ? size / 8 : size));
  for (Slab& slab : slabs_) {
    if (slab.segment->use() != use || slab.resident != resident || slab.segment->size() > most)
      continue;
    if (const std::optional<int64_t> offset = slab.gaps.Take(size)) return cut(slab, *offset);
  }

  const int64_t share = resident ? resident_budget_ - resident_ : budget_;
  const int64_t room = std::min(budget_ - mapped_, share) / kAlignment * kAlignment;
  if (size > room) return std::nullopt;
  const int64_t grown = std::min({std::max(kFirstSlab, mapped_), largest, (room - leave) / 2});
  const int64_t slab_size = std::max(size, grown / kAlignment * kAlignment);
  // Resident slabs come last, since there may be thousands, and calls look for room all the time.
  const auto place = resident ? slabs_.end() : std::ranges::find(slabs_, true, &Slab::resident);
  Slab& slab = *slabs_.insert(
      place, {.segment = std::make_shared<Segment>(slab_size, use), .resident = resident});
  if (resident) resident_ += slab_size;
  mapped_ += slab_size;
  if (slab_size > size) slab.gaps.Give(size, slab_size - size);
  return cut(slab, 0);
}

void Arena::Release(const Claim& claim) {
  used_ -= claim.size;
  if (claim.slab == nullptr) {
    mapped_ -= claim.size;
    return;
  }
  claim.slab->gaps.Give(claim.offset, claim.size);
  claim.slab->used -= claim.size;
  claim.slab->last_used = Now();
}

void Arena::ReleaseAfter(size_t keep, std::vector<Claim>& claims) {
  for (; claims.size() > keep; claims.pop_back()) Release(claims.back());
}

RegionPtr Arena::Own(const Claim& claim, const QuotaPtr& quota) {
  if (claim.size == 0) return nullptr;
  const bool on_heap = claim.slab == nullptr;
  return {new Region{on_heap ? nullptr : claim.slab->segment, claim.offset, claim.size},
          [arena = shared_from_this(), claim, quota](const Region* region) {
            delete region;
            const std::scoped_lock lock(arena->mutex_);
            quota->bytes.used -= claim.size;
            if (claim.slab != nullptr && claim.slab->resident)
              quota->resident_bytes.used -= claim.size;
            arena->Release(claim);
            if (arena->on_release_) arena->on_release_();
          }};
}

Arena::Slabs Arena::TakeIdle(Time cutoff, bool resident_only) {
  Slabs idle;
  for (auto slab = slabs_.begin(); slab != slabs_.end();) {
    const auto current = slab++;
    if (current->used > 0 || current->last_used > cutoff) continue;
    if (resident_only && !current->resident) continue;
    if (current->resident) resident_ -= current->segment->size();
    mapped_ -= current->segment->size();
    idle.splice(idle.end(), slabs_, current);
  }
  return idle;
}

Arena::Slabs Arena::TakeIdleGuests(Time cutoff, const Quota* owner) {
  Slabs idle;
  guests_.Offer([&](const Guest& guest) {
    if (!guest.IsIdleSince(cutoff) || (owner != nullptr && guest.quota.get() != owner))
      return false;
    CountGuest(*guest.quota, -guest.segment->size());
    idle.push_back({.segment = guest.segment});
    return true;
  });
  return idle;
}

void Arena::CountGuest(Quota& quota, int64_t bytes) {
  mapped_ += bytes;
  shared_ += bytes;
  quota.bytes.used += bytes;
  quota.shared_bytes.used += bytes;
}

bool Arena::Adopt(const std::string& name, std::shared_ptr<Segment> buffer, const QuotaPtr& quota) {
  const int64_t size = buffer->size();
  const std::scoped_lock lock(mutex_);
  const auto allowed = [&] {
    return quota->bytes.HasRoomFor(size) && quota->shared_bytes.HasRoomFor(size);
  };
  if (!allowed()) TakeIdleGuests(Now() - kGuestGrace, quota.get());
  if (!allowed()) return false;
  const auto fits = [&] { return mapped_ + size <= budget_ && shared_ + size <= guest_budget(); };
  if (mapped_ + size > budget_) TakeIdle(Time::max());
  if (!fits()) TakeIdleGuests(Now() - kGuestGrace);
  if (!fits()) return false;
  guests_.Add(name, {std::move(buffer), quota, Now()});
  CountGuest(*quota, size);
  return true;
}

RegionPtr Arena::Borrow(const std::string& name) {
  std::unique_lock lock(mutex_);
  Guest* guest = guests_.Borrow(name);
  if (guest == nullptr) return nullptr;
  lock.unlock();
  return {new Region{guest->segment, 0, guest->segment->size()},
          [arena = shared_from_this(), guest](const Region* region) {
            delete region;
            const std::scoped_lock relock(arena->mutex_);
            guest->Return(Now());
          }};
}

bool Arena::Hosts(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return guests_.Hosts(name);
}

void Arena::Disown(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  guests_.Disown(name);
}

void Arena::Trim(Time cutoff) {
  Slabs idle;  // Unmapped after the lock is released.
  const std::scoped_lock lock(mutex_);
  idle = TakeIdle(cutoff);
  idle.splice(idle.end(), TakeIdleGuests(cutoff));
}

ArenaUse Arena::use() const {
  const std::scoped_lock lock(mutex_);
  ArenaUse use{budget_, mapped_, used_, shared_, 0, resident_budget_};
  for (const Slab& slab : slabs_)
    use.resident += slab.resident && slab.used > 0 ? slab.segment->size() : 0;
  return use;
}

}  // namespace linalgd
