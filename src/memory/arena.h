// All tensors of admitted calls lie here, under one budget. Touching and pinning memory is slow, so
// the arena starts empty, grows by slabs, and uses them again.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/clock.h"
#include "memory/gaps.h"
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

struct Reservation {
  std::shared_ptr<const Region> input;  // Null for a size of 0.
  std::shared_ptr<const Region> output;
};

struct ArenaUse {
  int64_t budget = 0;
  int64_t mapped = 0;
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

  // Reserves both or neither; the sizes are multiples of kAlignment. Callers are served in turn.
  // Returns nothing if there is no room by `deadline`. Throws std::system_error.
  std::optional<Reservation> Reserve(int64_t input_bytes, int64_t output_bytes, Time deadline);
  // The same for one resident tensor, which keeps no caller waiting. Null if there is no room.
  std::shared_ptr<const Region> ReserveResident(Use use, int64_t bytes, Time deadline);

  // Counts a client's buffer against the budget, or returns false if there is no room now. It is
  // dropped like a slab when it is idle, except in its first second of that.
  bool Adopt(const std::string& name, std::shared_ptr<Segment> buffer);
  // The most that such buffers may take. The rest is for other callers, and for `info`.
  int64_t guest_budget() const { return budget_ - largest_slab_; }
  // The whole buffer, or null if it has been dropped or disowned.
  std::shared_ptr<const Region> Borrow(const std::string& name);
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
    Slab* slab = nullptr;
    int64_t offset = 0;
    int64_t size = 0;
  };
  struct Guest {
    std::shared_ptr<Segment> segment;
    Time last_used;
    int borrowers = 0;
    bool disowned = false;
  };
  using Slabs = std::list<Slab>;

  std::optional<std::pair<Claim, Claim>> ClaimBoth(int64_t input_bytes, int64_t output_bytes);
  std::optional<Claim> ClaimOne(Use use, int64_t size, int64_t leave, bool resident = false);
  void Release(const Claim& claim);
  Slabs TakeIdle(Time cutoff, bool resident_only = false);
  Slabs TakeIdleGuests(Time cutoff);
  std::shared_ptr<const Region> Own(const Claim& claim);

  const int64_t budget_;
  const int64_t resident_budget_;
  const int64_t largest_slab_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  Slabs slabs_;
  std::map<std::string, Guest> guests_;
  int64_t shared_ = 0;
  std::list<int> line_;  // A place for each waiting caller.
  int64_t mapped_ = 0;
  int64_t resident_ = 0;
  int64_t used_ = 0;
};

}  // namespace linalgd
