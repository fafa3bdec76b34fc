// Tenants take turns at the devices: the next job goes to the one that has had the least of their
// time for its weight. The time is measured, so a wrong estimate gives nobody more than its share.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "core/clock.h"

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
  void Join(const AccountPtr& account, Time now) {
    const auto is_away = [&](const AccountPtr& one) {
      return one->calls_ == 0 && now >= one->present_until_;
    };
    if (is_away(account)) {
      std::erase_if(present_, is_away);
      double level = lead_;
      for (const AccountPtr& other : present_) level = std::min(level, StandingOf(*other));
      account->standing_ = std::max(account->standing_, level);
      present_.push_back(account);
    }
    ++account->calls_;
  }

  static void Leave(Account& account, Time now) {
    --account.calls_;
    account.present_until_ = now + kLongestPause;
  }

  void Charge(Account& account, double seconds) {
    account.standing_ = StandingOf(account) + (seconds / account.weight);
    lead_ = std::max(lead_, account.standing_);
    if (account.on_charge_) account.on_charge_(seconds);
  }

  // The lowest is next.
  double StandingOf(const Account& account) const {
    return std::max(account.standing_, lead_ - (kMostOwedSeconds / account.weight));
  }

 private:
  double lead_ = 0;  // The highest standing.
  std::vector<AccountPtr> present_;
};

}  // namespace linalgd
