#include "memory/line.h"

#include <algorithm>
#include <tuple>

namespace linalgd {
namespace {

// Shared buffers become idle as time passes, of which the arena says nothing.
constexpr Duration kLongestSleep = std::chrono::milliseconds(50);

}  // namespace

bool Line::IsOpenTo(const Quota& quota) const {
  if (size_ == 0) return true;
  const std::scoped_lock lock(mutex_);
  return first_bytes_ == 0 && !first_bytes_of_.contains(&quota);
}

Line::Id Line::Join(Waiter waiter, Time now) {
  Answers answers;
  std::unique_lock lock(mutex_);
  const Id id = ++last_id_;
  waiter.deadline = std::min(waiter.deadline, now + longest_wait_);
  held_bytes_ += waiter.held_bytes;
  places_.push_back({id, std::move(waiter), now});
  ++size_;
  while (held_bytes_ > most_held_bytes_) {
    std::map<const Quota*, int64_t> held;
    for (const Place& place : places_) held[place.waiter.quota.get()] += place.waiter.held_bytes;
    const auto last = std::ranges::max_element(places_, {}, [&](const Place& place) {
      return std::tuple(place.waiter.held_bytes > 0, held[place.waiter.quota.get()], place.id);
    });
    Remove(last, Shortage::kRoomToWait, answers);
  }
  lock.unlock();
  Deliver(answers);
  return id;
}

void Line::Leave(Id id) {
  Answers answers;
  std::unique_lock lock(mutex_);
  const auto place = std::ranges::find(places_, id, &Place::id);
  if (place != places_.end()) Remove(place, Shortage::kMemory, answers);
  lock.unlock();
  Deliver(answers);
}

Time Line::Serve(Time now) {
  Answers answers;
  std::unique_lock lock(mutex_);
  Time next = now + kLongestSleep;
  while (ServeNext(now, next, answers)) {
  }
  if (places_.empty()) next = Time::max();
  lock.unlock();
  Deliver(answers);
  return next;
}

bool Line::ServeNext(Time now, Time& next, Answers& answers) {
  for (Place& place : places_) {
    const Quota& quota = *place.waiter.quota;
    place.rank =
        static_cast<double>(quota.bytes.used - quota.resident_bytes.used) / place.waiter.weight;
  }
  places_.sort([](const Place& a, const Place& b) {
    return std::pair(a.rank, a.id) < std::pair(b.rank, b.id);
  });
  first_bytes_ = 0;
  first_bytes_of_.clear();
  for (auto place = places_.begin(); place != places_.end();) {
    const Waiter& waiter = place->waiter;
    if (const Time turn = TurnOf(*place); now < turn) {
      next = std::min(next, turn);
      ++place;
      continue;
    }
    Grant grant = arena_.Reserve(waiter.need, waiter.quota);
    const auto* shortage = std::get_if<Shortage>(&grant);
    if (shortage == nullptr) {
      Remove(place, std::move(grant), answers);
      return true;
    }
    if (now >= waiter.deadline || *shortage == Shortage::kMachine) {
      place = Remove(place, std::move(grant), answers);
      continue;
    }
    // Resident tensors do not end by themselves, so one that waits for their room holds up nobody.
    if (*shortage == Shortage::kMemory && first_bytes_ == 0) first_bytes_ = waiter.need.bytes();
    if (*shortage == Shortage::kQuota)
      first_bytes_of_.emplace(waiter.quota.get(), waiter.need.bytes());
    next = std::min(next, waiter.deadline);
    ++place;
  }
  return false;
}

// When it may pass those ahead of it.
Time Line::TurnOf(const Place& place) const {
  const auto own = first_bytes_of_.find(place.waiter.quota.get());
  const int64_t ahead = own != first_bytes_of_.end() ? own->second : first_bytes_;
  if (ahead == 0) return {};
  const double share = static_cast<double>(place.waiter.need.bytes()) / static_cast<double>(ahead);
  const Duration wait = FromSeconds(ToSeconds(longest_wait_) * std::min(share, 1.0));
  return std::min(place.since + std::max(wait, kShortestWait), place.waiter.deadline);
}

Line::Places::iterator Line::Remove(Places::iterator place, Grant grant, Answers& answers) {
  answers.emplace_back(std::move(place->waiter.done), std::move(grant));
  held_bytes_ -= place->waiter.held_bytes;
  --size_;
  return places_.erase(place);
}

void Line::Deliver(Answers& answers) {
  for (auto& [done, grant] : answers) done(std::move(grant));
}

}  // namespace linalgd
