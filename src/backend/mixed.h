// What both backends need for a batch of mixed sizes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/checks/scramble.h"
#include "core/mix.h"

namespace linalgd {

// Where an item lies in the tensors of the whole.
inline PerTensor<std::byte*> TensorsOf(const Mix& mix, int64_t item, PerTensor<std::byte*> whole) {
  for (int tensor = 0; tensor < kTensors; ++tensor)
    whole.at(tensor) += mix.StartOf(item).at(tensor);
  return whole;
}

// The item on which an injected corruption falls. It has a result, if any has.
inline int64_t ItemToSpoil(const Mix& mix, uint64_t seed) {
  int64_t item = checks::Scramble(seed) % mix.count();
  for (int64_t tries = 1; tries < mix.count() && mix.ShapeOf(item)[kFirstOutput].bytes() == 0;
       ++tries)
    item = (item + 1) % mix.count();
  return item;
}

}  // namespace linalgd
