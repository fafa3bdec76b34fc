// The clients' buffers on a GPU that a call reads and writes. The driver does not promise that such
// memory can be read while its access changes, so calls that clash must not run at once. Only a
// client that has one buffer in two calls meets this.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "schedule/call.h"

namespace linalgd {

class BufferUse {
 public:
  BufferUse() = default;
  explicit BufferUse(const Call& call) {
    for (const PlacedStep& step : call.steps) {
      for (int tensor = 0; tensor < kTensors; ++tensor) {
        const Placement& place = step.tensors.at(tensor);
        if (place.on_device() && place.region->segment->use() == Use::kGuest)
          (tensor < kFirstOutput ? read_ : written_).insert(place.region->segment->id());
      }
    }
  }

  bool empty() const { return read_.empty() && written_.empty(); }
  bool ClashesWith(const BufferUse& other) const { return Spoils(other) || other.Spoils(*this); }

 private:
  bool Spoils(const BufferUse& other) const {
    return std::ranges::any_of(written_, [&](uint64_t id) { return other.read_.contains(id); });
  }

  std::set<uint64_t> read_;
  std::set<uint64_t> written_;
};

}  // namespace linalgd
