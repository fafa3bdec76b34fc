#pragma once

#include <cstdint>

#include "base/ids.h"

namespace linalgd {

// Stands for the copies of one tensor that workers may keep on their devices. They are dropped when
// this is. Once a call has been submitted, only the scheduler touches it.
struct Mirror {
  int64_t bytes = 0;
  // It passes from one step of a pipeline to another, so the host needs no copy.
  bool stays = false;
  uint64_t id = NewId();
  uint64_t home = 0;  // The process that was first to get a copy.
};

}  // namespace linalgd
