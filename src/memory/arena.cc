#include "memory/arena.h"

#include <algorithm>

#include "core/shape.h"

namespace linalgd {
namespace {

constexpr int64_t kFirstSlab = int64_t{2} << 20;
constexpr int64_t kLargestSlab = int64_t{64} << 20;
// One live tensor holds its whole slab, for as long as its owner likes.
constexpr int64_t kLargestResidentSlab = int64_t{16} << 20;
// Time enough for a client to make the call for which it has shared a buffer.
constexpr Duration kGuestGrace = std::chrono::seconds(1);

}  // namespace

Arena::Arena(int64_t budget, int64_t resident_budget)
    : budget_(budget),
      resident_budget_(resident_budget),
      largest_slab_(Aligned(std::min(kLargestSlab, budget / 8))) {}

std::optional<Reservation> Arena::Reserve(int64_t input_bytes, int64_t output_bytes,
                                          Time deadline) {
  std::optional<std::pair<Claim, Claim>> claims;
  {
    std::unique_lock lock(mutex_);
    const auto place = line_.emplace(line_.end());
    const auto leave_line = [&] {
      line_.erase(place);
      if (!line_.empty()) changed_.notify_all();
    };
    try {
      changed_.wait_until(lock, deadline, [&] {
        if (place != line_.begin() || used_ + input_bytes + output_bytes > budget_) return false;
        claims = ClaimBoth(input_bytes, output_bytes);
        // Idle slabs of the wrong size or use may be all that is in the way.
        if (!claims && !TakeIdle(Time::max()).empty())
          claims = ClaimBoth(input_bytes, output_bytes);
        if (!claims && !TakeIdleGuests(Now() - kGuestGrace).empty()) {
          claims = ClaimBoth(input_bytes, output_bytes);
        }
        return claims.has_value();
      });
    } catch (...) {
      leave_line();
      throw;
    }
    leave_line();
  }
  if (!claims) return std::nullopt;
  return Reservation{Own(claims->first), Own(claims->second)};
}

std::shared_ptr<const Region> Arena::ReserveResident(Use use, int64_t bytes, Time deadline) {
  std::optional<Claim> claim;
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] {
    const auto attempt = [&] { return (claim = ClaimOne(use, bytes, 0, true)).has_value(); };
    if (attempt() || (!TakeIdle(Time::max(), true).empty() && attempt())) return true;
    if (resident_ + bytes > resident_budget_) return false;
    return (!TakeIdle(Time::max()).empty() && attempt()) ||
           (!TakeIdleGuests(Now() - kGuestGrace).empty() && attempt());
  });
  lock.unlock();
  return claim ? Own(*claim) : nullptr;
}

std::optional<std::pair<Arena::Claim, Arena::Claim>> Arena::ClaimBoth(int64_t input_bytes,
                                                                      int64_t output_bytes) {
  const std::optional<Claim> input = ClaimOne(Use::kInput, input_bytes, output_bytes);
  if (!input) return std::nullopt;
  try {
    if (const auto output = ClaimOne(Use::kOutput, output_bytes, 0)) return {{*input, *output}};
  } catch (...) {
    Release(*input);
    throw;
  }
  Release(*input);
  return std::nullopt;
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
  if (claim.slab == nullptr) return;
  claim.slab->gaps.Give(claim.offset, claim.size);
  claim.slab->used -= claim.size;
  claim.slab->last_used = Now();
  used_ -= claim.size;
}

std::shared_ptr<const Region> Arena::Own(const Claim& claim) {
  if (claim.slab == nullptr) return nullptr;
  return {new Region{claim.slab->segment, claim.offset, claim.size},
          [arena = shared_from_this(), claim](const Region* region) {
            delete region;
            const std::scoped_lock lock(arena->mutex_);
            arena->Release(claim);
            arena->changed_.notify_all();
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

Arena::Slabs Arena::TakeIdleGuests(Time cutoff) {
  Slabs idle;
  std::erase_if(guests_, [&](const auto& entry) {
    const Guest& guest = entry.second;
    if (guest.borrowers > 0 || (guest.last_used > cutoff && !guest.disowned)) return false;
    mapped_ -= guest.segment->size();
    shared_ -= guest.segment->size();
    idle.push_back({.segment = guest.segment});
    return true;
  });
  return idle;
}

bool Arena::Adopt(const std::string& name, std::shared_ptr<Segment> buffer) {
  const int64_t size = buffer->size();
  const std::scoped_lock lock(mutex_);
  const auto fits = [&] { return mapped_ + size <= budget_ && shared_ + size <= guest_budget(); };
  if (!line_.empty()) return false;
  if (mapped_ + size > budget_) TakeIdle(Time::max());
  if (!fits()) TakeIdleGuests(Now() - kGuestGrace);
  if (!fits()) return false;
  guests_.emplace(name, Guest{std::move(buffer), Now()});
  mapped_ += size;
  shared_ += size;
  return true;
}

std::shared_ptr<const Region> Arena::Borrow(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto found = guests_.find(name);
  if (found == guests_.end() || found->second.disowned) return nullptr;
  Guest& guest = found->second;
  ++guest.borrowers;
  lock.unlock();
  return {new Region{guest.segment, 0, guest.segment->size()},
          [arena = shared_from_this(), &guest](const Region* region) {
            delete region;
            const std::scoped_lock relock(arena->mutex_);
            --guest.borrowers;
            guest.last_used = Now();
          }};
}

bool Arena::Hosts(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return guests_.contains(name);
}

void Arena::Disown(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = guests_.find(name); found != guests_.end()) found->second.disowned = true;
}

void Arena::Trim(Time cutoff) {
  Slabs idle;  // Unmapped after the lock is released.
  const std::scoped_lock lock(mutex_);
  idle = TakeIdle(cutoff);
  idle.splice(idle.end(), TakeIdleGuests(cutoff));
  if (!line_.empty()) changed_.notify_all();  // Guests become idle as time passes.
}

ArenaUse Arena::use() const {
  const std::scoped_lock lock(mutex_);
  ArenaUse use{budget_, mapped_, used_, shared_, 0, resident_budget_};
  for (const Slab& slab : slabs_)
    use.resident += slab.resident && slab.used > 0 ? slab.segment->size() : 0;
  return use;
}

}  // namespace linalgd
