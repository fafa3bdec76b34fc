// The memory on GPUs that outlives their workers: a slab for each device tensor, and clients'
// buffers. This only keeps the books. Workers make the slabs, and the server holds their
// descriptors.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.h"
#include "core/shape.h"
#include "memory/arena.h"

namespace linalgd {

// A GPU maps memory in multiples of this.
inline constexpr int64_t kDevicePage = int64_t{2} << 20;
// A smaller tensor would waste most of its slab, and costs little to copy to the host.
inline constexpr int64_t kSmallestDeviceTensor = kDevicePage / 2;

constexpr int64_t SlabBytesFor(int64_t bytes) { return CeilDiv(bytes, kDevicePage) * kDevicePage; }

struct DeviceUse {
  int64_t budget = 0;
  int64_t held = 0;    // The next two, and idle slabs.
  int64_t used = 0;    // By tensors, and by the calls that make them.
  int64_t shared = 0;  // Clients' buffers.
};

// Thread-safe. It must be owned by a shared_ptr, which its regions keep alive. GPUs go by their
// UUIDs.
class DeviceArena : public std::enable_shared_from_this<DeviceArena> {
 public:
  using Clock = std::function<Time()>;

  // Each slab takes a descriptor, so there are at most `most_slabs` on all GPUs.
  DeviceArena(int64_t most_slabs, Clock clock)
      : most_slabs_(most_slabs), clock_(std::move(clock)) {}

  // A GPU takes new tensors and buffers only between these two.
  void Open(const std::string& gpu, int64_t budget);
  void Close(const std::string& gpu);
  bool IsOpen(const std::string& gpu) const;
  // Nothing that lies on it now can be trusted.
  void Lose(const std::string& gpu);

  // For a tensor whose call has no operand on a GPU: of those with room, the one that has most of
  // the tenant's tensors, which are likely to meet, and else the emptiest. Empty if none is open.
  std::string Choose(int64_t bytes, const Quota& quota) const;
  bool HasRoom(const std::string& gpu, int64_t bytes, const Quota& quota) const;
  // A whole slab, or null if there is no room now.
  RegionPtr Reserve(const std::string& gpu, int64_t bytes, const QuotaPtr& quota);
  // The most that has found no room in the budget since this was last asked.
  int64_t TakeShortfall(const std::string& gpu);
  // The GPU has less memory than the budget says. For a while its budget is `share` of what it
  // holds. Returns the bytes that this has given back at once, by dropping idle slabs.
  int64_t Squeeze(const std::string& gpu, double share);

  // As Arena's.
  bool Adopt(const std::string& name, std::shared_ptr<Segment> buffer, const QuotaPtr& quota);
  RegionPtr Borrow(const std::string& name);
  bool Hosts(const std::string& name) const;
  void Disown(const std::string& name);

  // Gives back what has been idle for long. Call it often.
  void Trim();

  std::map<std::string, DeviceUse> use() const;
  Time now() const { return clock_(); }

 private:
  struct Slab {
    std::shared_ptr<Segment> segment;
    QuotaPtr owner;  // Null while it is idle.
    Time last_used;
  };
  using Slabs = std::list<Slab>;
  struct Gpu {
    bool is_open = false;
    DeviceUse use;
    int64_t shortfall = 0;
    int64_t squeezed_budget = 0;
    Time squeezed_until;
    Slabs slabs;
    Guests guests;
  };

  int64_t BudgetOf(const Gpu& gpu) const;
  // Drops what is idle until a new slab fits. Returns whether it does.
  bool MakeRoom(Gpu& gpu, int64_t bytes);
  // These three drop only what is idle.
  void DropSlabs(Gpu& gpu, const std::function<bool(const Slab&)>& unwanted);
  void DropGuests(Gpu& gpu, const std::function<bool(const Guest&)>& unwanted);
  void DropAll(Gpu& gpu);
  // A slab or a buffer comes, or with a negative size goes.
  void CountHeld(Gpu& gpu, int64_t bytes);
  void Release(Gpu& gpu, Slabs::iterator slab);
  void Return(Gpu& gpu, Guest& guest);

  const int64_t most_slabs_;
  const Clock clock_;

  mutable std::mutex mutex_;  // Guards all below.
  std::map<std::string, Gpu> gpus_;
  int64_t slab_count_ = 0;
};

}  // namespace linalgd
