#pragma once

#include <algorithm>
#include <chrono>
#include <deque>

#include "base/clock.h"
#include "core/problem.h"

namespace linalgd {

// Remembers culprits by operation, type and matrix shapes. After several of one kind, such calls
// are kept from the devices for a while, since each would cost two workers.
class CoolDown {
 public:
  static constexpr int kCulprits = 3;
  static constexpr Duration kWindow = std::chrono::minutes(10);
  static constexpr Duration kLength = std::chrono::minutes(10);

  void AddCulprit(const Kind& kind, Time now) {
    Expire(culprits_, now);
    culprits_.push_back({kind, now + kWindow});
    if (Count(culprits_, kind) >= kCulprits) cooling_.push_back({kind, now + kLength});
  }

  bool Applies(const Kind& kind, Time now) {
    Expire(cooling_, now);
    return Count(cooling_, kind) > 0;
  }

 private:
  struct Entry {
    Kind kind;
    Time until;
  };

  static void Expire(std::deque<Entry>& entries, Time now) {
    while (!entries.empty() && entries.front().until <= now) entries.pop_front();
  }

  static int64_t Count(const std::deque<Entry>& entries, const Kind& kind) {
    return std::ranges::count_if(entries, [&](const Entry& entry) {
      return entry.kind.op == kind.op && entry.kind.matrices == kind.matrices;
    });
  }

  std::deque<Entry> culprits_;
  std::deque<Entry> cooling_;
};

}  // namespace linalgd
