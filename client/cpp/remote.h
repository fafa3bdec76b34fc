#pragma once

#include <memory>
#include <string>

#include "core/shape.h"

namespace linalgd::detail {

class Replica;

// Elements that are on a server: a resident tensor, which has a `replica`, or a pipeline's output.
class Remote {
 public:
  std::string name;  // A handle, or a name such as "0.x".
  std::shared_ptr<Replica> replica;
  TensorSpec spec;  // A resident tensor's own, whatever views there are of it.
  uint64_t pipeline = 0;
  int step = 0;
  int slot = 0;
};

}  // namespace linalgd::detail
