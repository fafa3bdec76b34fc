// The buffers that clients have shared, by their names. An arena holds these under its own lock,
// and counts their bytes against its own budget.
#pragma once

#include <map>
#include <memory>
#include <ranges>
#include <string>

#include "base/clock.h"
#include "memory/quota.h"
#include "memory/segment.h"

namespace linalgd {

// Time enough for a client to make the call for which it has shared a buffer.
inline constexpr Duration kGuestGrace = std::chrono::seconds(1);

struct Guest {
  std::shared_ptr<Segment> segment;
  QuotaPtr quota;
  Time last_used;
  int borrowers = 0;
  bool disowned = false;

  void Return(Time now) {
    --borrowers;
    last_used = now;
  }
  bool IsIdleSince(Time cutoff) const { return disowned || last_used <= cutoff; }
};

class Guests {
 public:
  void Add(const std::string& name, Guest guest) { guests_.emplace(name, std::move(guest)); }
  bool Hosts(const std::string& name) const {
    const auto found = guests_.find(name);
    return found != guests_.end() && !found->second.disowned;
  }
  // Null unless it is hosted. It lasts until it has been returned.
  Guest* Borrow(const std::string& name) {
    if (!Hosts(name)) return nullptr;
    Guest& guest = guests_.at(name);
    ++guest.borrowers;
    return &guest;
  }
  void Disown(const std::string& name) {
    if (Hosts(name)) guests_.at(name).disowned = true;
  }
  // Offers each one that has no borrower to `takes`, and forgets it if that returns true.
  template <class Takes>
  void Offer(Takes takes) {
    std::erase_if(guests_, [&](const auto& entry) {
      return entry.second.borrowers == 0 && takes(entry.second);
    });
  }
  auto all() const { return std::views::values(guests_); }

 private:
  std::map<std::string, Guest> guests_;
};

}  // namespace linalgd
