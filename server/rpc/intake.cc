#include "server/rpc/intake.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "base/heap.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// A small message that is sent at once is whole well within one round, and is not turned away.
constexpr Duration kRound = 4ms;
// The patrol sleeps only after this long without a call, since waking it costs the caller time.
constexpr Duration kQuiet = 1s;

}  // namespace

Intake::Intake(const Limits& limits)
    : limits_(limits), patrol_(std::bind_front(&Intake::Patrol, this)) {}

void Intake::Begin(const std::shared_ptr<Reader>& reader) {
  const std::scoped_lock lock(mutex_);
  reader->since_ = last_begin_ = Now();
  reader->place_ = readers_.insert(readers_.end(), reader);
  begun_.notify_one();
}

bool Intake::End(Reader& reader) {
  const std::scoped_lock lock(mutex_);
  const auto place = std::exchange(reader.place_, std::nullopt);
  if (place) readers_.erase(*place);
  return place.has_value();
}

void Intake::Patrol(const std::stop_token& stop) {
  const auto busy = [&] { return !readers_.empty() || Now() < last_begin_ + kQuiet; };
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    begun_.wait(lock, stop, busy);
    const bool several_large =
        readers_.size() > 1 && (*std::next(readers_.begin()))->since_ + kRound < Now();
    lock.unlock();
    if (several_large && HeapBytesInUse() > limits_.transport_memory()) Shed();
    std::this_thread::sleep_for(kRound);
  }
}

// The younger half goes, so the oldest always gets through. If one tenant has several, it is the
// half of the tenant that has most.
void Intake::Shed() {
  std::vector<std::shared_ptr<Reader>> victims;
  {
    const std::scoped_lock lock(mutex_);
    const Time recent = Now() - kRound;
    std::map<const Tenant*, int> counts;
    for (const auto& reader : readers_) {
      if (reader->since_ > recent) break;
      victims.push_back(reader);
      ++counts[&reader->tenant()];
    }
    const auto most = std::ranges::max_element(counts, {}, [](auto& one) { return one.second; });
    if (most != counts.end() && most->second > 1) {
      std::erase_if(victims, [&](const auto& reader) { return &reader->tenant() != most->first; });
    }
    victims.erase(victims.begin(), victims.end() - (std::ssize(victims) / 2));
    for (const auto& victim : victims) {
      if (const auto place = std::exchange(victim->place_, std::nullopt)) readers_.erase(*place);
    }
  }
  for (const auto& victim : victims) victim->TurnAway(limits_.NoRoomForMessages());
}

}  // namespace linalgd
