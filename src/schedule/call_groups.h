// A client may cut one call into parts that come as calls of their own. They answer together for
// the workers that they bring down, so that cutting a call does not multiply its cost.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/clock.h"
#include "core/error.h"

namespace linalgd {

// The parts of one call. A whole call is a group by itself, without a name.
struct Group {
  std::string name;
  int parts = 0;     // That have not ended.
  int unreaped = 0;  // Nothing of it runs while a lost worker may still write its outputs.
  int faults = 0;    // Losses that it may have caused.
  bool culprit = false;
  std::optional<Error> error;  // For all its parts, once one has brought down the rescue CPU.
};

using GroupPtr = std::shared_ptr<Group>;

// Finds a group by its name. One that has no parts here is forgotten at once, unless it has cost a
// worker: more of its parts may be on their way.
class CallGroups {
 public:
  static constexpr Duration kMemory = std::chrono::minutes(10);
  static constexpr size_t kMostRemembered = 1024;

  GroupPtr Join(const std::string& name, Time now) {
    if (name.empty()) return std::make_shared<Group>();
    Forget(now);
    GroupPtr& group = groups_[name];
    if (!group) {
      group = std::make_shared<Group>(Group{.name = name});
    } else if (group->parts == 0) {
      std::erase_if(remembered_, [&](const Remembered& each) { return each.name == name; });
    }
    ++group->parts;
    return group;
  }

  void Leave(Group& group, Time now) {
    if (group.name.empty() || --group.parts > 0) return;
    if (group.faults == 0 && !group.error) {
      groups_.erase(group.name);
      return;
    }
    remembered_.push_back({group.name, now + kMemory});
    Forget(now);
  }

  size_t size() const { return groups_.size(); }

 private:
  struct Remembered {
    std::string name;
    Time until;
  };

  void Forget(Time now) {
    while (!remembered_.empty() &&
           (remembered_.front().until <= now || remembered_.size() > kMostRemembered)) {
      groups_.erase(remembered_.front().name);
      remembered_.pop_front();
    }
  }

  std::unordered_map<std::string, GroupPtr> groups_;
  std::deque<Remembered> remembered_;  // Those without parts, the oldest first.
};

}  // namespace linalgd
