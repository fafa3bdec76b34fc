// Tenants take turns at the devices: the next job goes to the one that has had the least of their
// time for its weight. The time is measured, so a wrong estimate gives nobody more than its share.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>
#include <memory>

#include "base/clock.h"

namespace linalgd {

// A tenant, as the scheduler knows it.
class Account {
 public:
  explicit Account(std::function<void(double seconds)> on_charge = nullptr)
      : on_charge_(std::move(on_charge)) {}

  std::atomic<double> weight = 1;

 private:
  friend class Turns;

  const std::function<void(double)> on_charge_;
  double standing_ = 0;
  int calls_ = 0;
  Time present_until_;  // Once it has no calls.
};

using AccountPtr = std::shared_ptr<Account>;

class Turns {
 public:
  // Nobody is owed more device time than this, so this is the longest that one who catches up
  // keeps the others waiting.
  static constexpr double kMostOwedSeconds = 1;
  // A tenant keeps what it is owed over such a pause between its calls.
  static constexpr Duration kLongestPause = std::chrono::seconds(1);

  // One that has been away starts level with whoever is next.
  void Join(Account& account, Time now) const {
    if (account.calls_++ == 0 && now >= account.present_until_) {
      account.standing_ = std::max(account.standing_, next_);
    }
  }

  static void Leave(Account& account, Time now) {
    --account.calls_;
    account.present_until_ = now + kLongestPause;
  }

  // `next` has the lowest standing of those that wait. While nobody waits, nobody is owed anything.
  void SetNext(const Account* next) {
    if (next == nullptr) forgiven_ = lead_;
    next_ = next != nullptr ? StandingOf(*next) : lead_;
    level_ = std::max(level_, next_);
    ceiling_ = next != nullptr ? next_ + MostOwedTo(*next) : kNoCeiling;
  }

  void Charge(Account& account, double seconds) {
    const double before = StandingOf(account);
    account.standing_ = std::max(before, std::min(before + (seconds / account.weight), ceiling_));
    lead_ = std::max(lead_, account.standing_);
    if (account.on_charge_) account.on_charge_(seconds);
  }

  // The lowest is next.
  double StandingOf(const Account& account) const {
    return std::max({account.standing_, forgiven_, level_ - MostOwedTo(account)});
  }

 private:
  static constexpr double kNoCeiling = std::numeric_limits<double>::infinity();

  static double MostOwedTo(const Account& account) { return kMostOwedSeconds / account.weight; }

  // All are standings. Both bounds follow whoever waits, and not the leader, whose one long job
  // would otherwise drag all others along and upset their order.
  double lead_ = 0;
  double next_ = 0;
  double level_ = 0;  // The highest that `next_` has been.
  double forgiven_ = 0;
  double ceiling_ = kNoCeiling;
};

}  // namespace linalgd
