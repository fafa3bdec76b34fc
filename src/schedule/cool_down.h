#pragma once

#include <algorithm>
#include <chrono>
#include <deque>

#include "base/clock.h"
#include "ops/plan.h"

namespace linalgd {

// Remembers culprits by operation, type and matrix shapes. After several of one kind, such calls
// are kept from the devices for a while, since each would cost two workers.
class CoolDown {
 public:
  static constexpr int kCulprits = 3;
  static constexpr Duration kWindow = std::chrono::minutes(10);
  static constexpr Duration kLength = std::chrono::minutes(10);

  // Of a batch of mixed sizes, the longest item takes the blame.
  void AddCulprit(const Plan& plan, Time now) {
    const Op op = plan.problem.kind.op;
    const ItemShape& shape = plan.LongestShape();
    Expire(culprits_, now);
    culprits_.push_back({op, shape, now + kWindow});
    if (Count(culprits_, op, shape) >= kCulprits) cooling_.push_back({op, shape, now + kLength});
  }

  bool Applies(const Plan& plan, Time now) {
    Expire(cooling_, now);
    if (cooling_.empty()) return false;
    const auto is_cooling = [&](const ItemShape& shape) {
      return Count(cooling_, plan.problem.kind.op, shape) > 0;
    };
    return plan.mix ? std::ranges::any_of(plan.mix->shapes(), is_cooling)
                    : is_cooling(plan.problem.kind.matrices);
  }

 private:
  struct Entry {
    Op op;
    ItemShape shape;
    Time until;
  };

  static void Expire(std::deque<Entry>& entries, Time now) {
    while (!entries.empty() && entries.front().until <= now) entries.pop_front();
  }

  static int64_t Count(const std::deque<Entry>& entries, Op op, const ItemShape& shape) {
    return std::ranges::count_if(
        entries, [&](const Entry& entry) { return entry.op == op && entry.shape == shape; });
  }

  std::deque<Entry> culprits_;
  std::deque<Entry> cooling_;
};

}  // namespace linalgd
