// Where a call's tensors lie.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/shape.h"
#include "memory/arena.h"
#include "memory/mirror.h"

namespace linalgd {

struct Placement {
  RegionPtr region;                // Null for a tensor that has no bytes.
  int64_t offset = 0;              // Within the region.
  std::shared_ptr<Mirror> mirror;  // Null unless a device may keep it.

  bool on_device() const { return region && region->segment->on_device(); }
  // Null on a device.
  std::byte* data() const { return region && !on_device() ? region->data() + offset : nullptr; }
};

// Operands follow each other in one region, and outputs and `info` in another.
class Layout {
 public:
  // A tensor of no bytes gets no place.
  void Add(Use use, int64_t bytes) {
    int64_t& end = use == Use::kInput ? input_bytes_ : output_bytes_;
    slots_.push_back({use, bytes > 0 ? end : -1});
    end = SumOfSizes(end, Aligned(bytes));
  }

  int64_t input_bytes() const { return input_bytes_; }
  int64_t output_bytes() const { return output_bytes_; }
  int64_t bytes() const { return input_bytes_ + output_bytes_; }

  // In the order in which they were added.
  std::vector<Placement> Place(const Reservation& reservation) const {
    std::vector<Placement> places(slots_.size());
    std::ranges::transform(slots_, places.begin(), [&](const Slot& slot) {
      if (slot.offset < 0) return Placement();
      return Placement{slot.use == Use::kInput ? reservation.input : reservation.output,
                       slot.offset};
    });
    return places;
  }

 private:
  struct Slot {
    Use use;
    int64_t offset;
  };

  std::vector<Slot> slots_;
  int64_t input_bytes_ = 0;
  int64_t output_bytes_ = 0;
};

}  // namespace linalgd
