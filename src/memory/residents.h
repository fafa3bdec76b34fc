// The tensors that stay between calls, by their handles. proto/linalgd/v1/resident.proto has the
// rules.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "core/error.h"
#include "memory/layout.h"
#include "memory/quota.h"

namespace linalgd {

struct Resident {
  TensorSpec spec;
  Placement place;
};

struct ResidentUse {
  int64_t tensors = 0;
  int64_t bytes = 0;
};

// Thread-safe. The methods throw Error. To a `caller` with another name, the handles and keys of a
// named tenant do not exist.
class Residents {
 public:
  using Clock = std::function<Time()>;
  // One attempt of a call to keep tensors.
  struct Promise;

  Residents(int64_t most_handles, Clock clock);

  // `name` tells this replica from others, and is the same after a restart. Until it is given,
  // calls that name or make a handle wait.
  void Identify(std::string_view name);

  // The tensor's life stands still until its place is dropped, and then starts anew.
  Resident Use(const std::string& handle, const Quota& caller);

  // Revokes earlier promises with this key, if it is not empty.
  std::shared_ptr<Promise> Begin(const std::string& key, int64_t handles, const QuotaPtr& caller);
  std::string NewHandle() const;
  // Makes the handles good, or throws if the promise has been revoked.
  void Commit(const std::shared_ptr<Promise>& promise,
              std::vector<std::pair<std::string, Resident>> tensors, Duration ttl);
  // These three do nothing to what is gone already.
  void Revoke(Promise& promise);
  void Revoke(const std::string& key, const Quota& caller);
  void Release(const std::string& handle, const Quota& caller);

  // Frees what has expired. Call it often.
  void Sweep();

  ResidentUse use() const;

 private:
  struct Entry {
    Resident tensor;
    Duration ttl;
    std::shared_ptr<Promise> promise;
    std::atomic<Time> expires;
  };
  struct End {
    Reason reason;
    std::string owner;
  };
  using Entries = std::unordered_map<std::string, std::shared_ptr<Entry>>;

  Entries::iterator Find(const std::string& handle, const Quota& caller);
  bool HasExpired(const std::shared_ptr<Entry>& entry) const;
  void Remember(const std::string& name, End end);
  Entries::iterator Remove(Entries::iterator entry, Reason why);
  void RevokeLocked(Promise& promise);
  void RequireRoom(int64_t handles, const Quota& owner) const;
  Error WhyMissing(const std::string& handle, const Quota& caller) const;

  const int64_t most_handles_;
  const Clock clock_;
  const std::string start_;
  std::promise<std::string> naming_;
  const std::shared_future<std::string> server_ = naming_.get_future();

  mutable std::mutex mutex_;  // Guards all below.
  Entries entries_;
  int64_t bytes_ = 0;
  std::unordered_map<std::string, std::weak_ptr<Promise>> keys_;
  // How the latest handles and keys ended, and their order.
  std::unordered_map<std::string, End> ends_;
  std::deque<std::string> ended_;
  Time next_sweep_;
};

}  // namespace linalgd
