// Where a call's tensors lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/problem.h"
#include "memory/arena.h"

namespace linalgd {

struct Placement {
  std::shared_ptr<const Region> region;  // Null for a tensor that has no bytes.
  int64_t offset = 0;                    // Within the region.

  std::byte* data() const { return region ? region->data() + offset : nullptr; }
};

// Operands follow each other in one region, and outputs and `info` in another.
class Layout {
 public:
  // Tensors that are `elsewhere` get no place.
  explicit Layout(const Problem& problem, const PerTensor<bool>& elsewhere = {}) {
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      int64_t& end = tensor < kFirstOutput ? input_bytes_ : output_bytes_;
      const int64_t bytes = elsewhere.at(tensor) ? 0 : problem.BytesOf(tensor);
      offsets_.at(tensor) = bytes > 0 ? end : -1;
      end += Aligned(bytes);
    }
  }

  // For memory outside the arena that the budget shall bound too.
  void AddSpare(int64_t bytes) { output_bytes_ += Aligned(bytes); }

  int64_t input_bytes() const { return input_bytes_; }
  int64_t output_bytes() const { return output_bytes_; }

  PerTensor<Placement> Place(const Reservation& reservation) const {
    PerTensor<Placement> places;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (offsets_.at(tensor) < 0) continue;
      places.at(tensor) = {tensor < kFirstOutput ? reservation.input : reservation.output,
                           offsets_.at(tensor)};
    }
    return places;
  }

 private:
  PerTensor<int64_t> offsets_{};
  int64_t input_bytes_ = 0;
  int64_t output_bytes_ = 0;
};

}  // namespace linalgd
