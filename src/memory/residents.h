// The tensors that stay between calls, by their handles. proto/linalgd/v1/resident.proto has the
// rules.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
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
  int64_t bytes = 0;  // Of those on the host.
  int64_t device_tensors = 0;
  int64_t device_bytes = 0;
  // How many device tensors have ever moved to the host, and been lost.
  int64_t moved = 0;
  int64_t lost = 0;
};

// A resident tensor that lives on a GPU alone.
struct DeviceTensor {
  std::string handle;
  Resident tensor;
  QuotaPtr owner;
  Time last_used;
};

Error TensorLost();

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

  // Those on one GPU, with the least recently used first. This does not count as a use.
  std::vector<DeviceTensor> On(const std::string& gpu) const;
  // Gives a device tensor the place on the host that has its copy, unless it is gone.
  void Move(const std::string& handle, Placement place);

  // Frees what has expired or been lost. Call it often.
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
  // Nothing while it lives.
  std::optional<Reason> WhyEnded(const std::shared_ptr<Entry>& entry) const;
  // Adds the tensor to `use_`, or with a `sign` of -1 takes it out.
  void Count(const Resident& tensor, int sign);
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
  ResidentUse use_;
  std::unordered_map<std::string, std::weak_ptr<Promise>> keys_;
  // How the latest handles and keys ended, and their order.
  std::unordered_map<std::string, End> ends_;
  std::deque<std::string> ended_;
  Time next_sweep_;
};

}  // namespace linalgd
