// All tensors of admitted calls lie here, under one budget. Touching and pinning memory is slow, so
// the arena starts empty, grows by slabs, and uses them again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "memory/gaps.h"
#include "memory/guests.h"
#include "memory/quota.h"
#include "memory/segment.h"

namespace linalgd {

// A range of a segment. It returns to the arena when its last owner lets go, and not before:
// whoever may still read or write it, be that gRPC or a worker, must be an owner.
struct Region {
  std::shared_ptr<Segment> segment;
  int64_t offset = 0;
  int64_t size = 0;

  std::byte* data() const { return segment->data() + offset; }
};

using RegionPtr = std::shared_ptr<const Region>;

// All that one call takes. The sizes of tensors are multiples of kAlignment.
struct Need {
  struct Kept {
    Use use;
    int64_t bytes;
  };

  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  int64_t heap_bytes = 0;  // Outside the arena, but under its budget.
  std::vector<Kept> kept;  // Tensors that will be resident.

  int64_t kept_bytes() const;
  int64_t bytes() const;
};

// Each is null for a size of 0.
struct Reservation {
  RegionPtr input;
  RegionPtr output;
  RegionPtr heap;  // It has no segment.
  std::vector<RegionPtr> kept;
};

// What there is too little of.
enum class Shortage : uint8_t {
  kMemory,
  kResidentMemory,
  kQuota,  // These two are the tenant's own.
  kResidentQuota,
  kMachine,  // The system has refused memory that the budget allows.
  kRoomToWait,
};

using Grant = std::variant<Reservation, Shortage>;

struct ArenaUse {
  int64_t budget = 0;
  int64_t mapped = 0;  // With what is counted on the heap.
  int64_t used = 0;
  int64_t shared = 0;    // The part of `mapped` that is clients' buffers.
  int64_t resident = 0;  // And the part that is slabs with resident tensors.
  int64_t resident_budget = 0;
};

// Thread-safe. It must be owned by a shared_ptr, which its regions keep alive.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Resident tensors have slabs of their own, within their share of the budget, so that however
  // they are scattered the rest is left to calls.
  explicit Arena(int64_t budget, int64_t resident_budget = 0);

  // Reserves all or nothing, and does not wait: that is what Line is for.
  Grant Reserve(const Need& need, const QuotaPtr& quota);
  // `listener` is called under the lock, whenever a region comes back.
  void OnRelease(std::function<void()> listener);

  // Counts a client's buffer against the budget, or returns false if there is no room now. It is
  // dropped like a slab when it is idle, except in its first second of that.
  bool Adopt(const std::string& name, std::shared_ptr<Segment> buffer, const QuotaPtr& quota);
  // The most that such buffers may take. The rest is for other callers, and for `info`.
  int64_t guest_budget() const { return budget_ - largest_slab_; }
  // The whole buffer, or null if it has been dropped or disowned.
  RegionPtr Borrow(const std::string& name);
  bool Hosts(const std::string& name) const;
  // It is dropped when its last borrower lets go.
  void Disown(const std::string& name);

  // Gives back what has been unused since `cutoff`. Call it often.
  void Trim(Time cutoff);

  ArenaUse use() const;

 private:
  struct Slab {
    std::shared_ptr<Segment> segment;
    Gaps gaps;
    int64_t used = 0;
    Time last_used;
    bool resident = false;
  };
  struct Claim {
    Slab* slab = nullptr;  // Null for bytes on the heap.
    int64_t offset = 0;
    int64_t size = 0;
  };
  using Slabs = std::list<Slab>;

  std::optional<Shortage> ClaimAll(const Need& need, const QuotaPtr& quota,
                                   std::vector<Claim>& claims);
  bool ClaimForCall(const Need& need, std::vector<Claim>& claims);
  std::optional<Claim> ClaimOne(Use use, int64_t size, int64_t leave, bool resident = false);
  // Drops more and more of what is idle until `attempt` succeeds.
  bool MakeRoomFor(const std::function<bool()>& attempt);
  void Release(const Claim& claim);
  // Those after the first `keep`.
  void ReleaseAfter(size_t keep, std::vector<Claim>& claims);
  Slabs TakeIdle(Time cutoff, bool resident_only = false);
  // With `owner`, only its own.
  Slabs TakeIdleGuests(Time cutoff, const Quota* owner = nullptr);
  void CountGuest(Quota& quota, int64_t bytes);
  RegionPtr Own(const Claim& claim, const QuotaPtr& quota);

  const int64_t budget_;
  const int64_t resident_budget_;
  const int64_t largest_slab_;

  mutable std::mutex mutex_;  // Guards all below.
  std::function<void()> on_release_;
  Slabs slabs_;
  Guests guests_;
  int64_t shared_ = 0;
  int64_t mapped_ = 0;
  int64_t resident_ = 0;
  int64_t used_ = 0;
};

}  // namespace linalgd
