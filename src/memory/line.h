// The calls that wait for memory. The tenant that holds least for its weight is served first, and
// its calls in their order. A call that fits gives way to a larger one ahead of it for a time in
// proportion to its own size, so that a large call gets its room and a small one hardly waits.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "memory/arena.h"

namespace linalgd {

// Thread-safe. It has no thread and no clock: its owner calls Serve().
class Line {
 public:
  using Id = uint64_t;

  struct Waiter {
    Need need;
    QuotaPtr quota;
    double weight = 1;
    int64_t held_bytes = 0;  // What it takes outside the arena while it waits.
    Time deadline = Time::max();
    // Called once, by one of the methods below, without the lock.
    std::function<void(Grant)> done;
  };

  // A call that must give way does so for at least this long, in which small calls can end.
  static constexpr Duration kShortestWait = std::chrono::milliseconds(5);

  Line(Arena& arena, Duration longest_wait, int64_t most_held_bytes)
      : arena_(arena), longest_wait_(longest_wait), most_held_bytes_(most_held_bytes) {}

  // Whether this tenant may ask the arena itself, since nobody waits for what it would take.
  bool IsOpenTo(const Quota& quota) const;
  // If the waiters then hold too much, the tenant that holds most loses its latest.
  Id Join(Waiter waiter, Time now);
  // Does nothing to one that has left.
  void Leave(Id id);
  // Call it after those two, when the arena has got memory back, and by the time that it returns.
  Time Serve(Time now);

  int64_t size() const { return size_; }

 private:
  struct Place {
    Id id = 0;
    Waiter waiter;
    Time since;
    double rank = 0;
  };
  using Places = std::list<Place>;
  using Answers = std::vector<std::pair<std::function<void(Grant)>, Grant>>;

  // Returns whether it admitted one, which changes the order.
  bool ServeNext(Time now, Time& next, Answers& answers);
  Time TurnOf(const Place& place) const;
  Places::iterator Remove(Places::iterator place, Grant grant, Answers& answers);
  static void Deliver(Answers& answers);

  Arena& arena_;
  const Duration longest_wait_;
  const int64_t most_held_bytes_;
  std::atomic<int64_t> size_ = 0;

  mutable std::mutex mutex_;  // Guards all below.
  Places places_;
  Id last_id_ = 0;
  int64_t held_bytes_ = 0;
  // The bytes of the first call that lacks the server's memory, or its own tenant's. 0 for none.
  int64_t first_bytes_ = 0;
  std::map<const Quota*, int64_t> first_bytes_of_;
};

}  // namespace linalgd
