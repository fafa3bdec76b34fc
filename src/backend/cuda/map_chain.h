// Holds a lane's maps back, so that neighbours through the same loops share one launch. A result
// that the next map reads and overwrites then never reaches memory.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/cuda/context.h"
#include "core/problem.h"

namespace linalgd::cuda {

class MapChain {
 public:
  explicit MapChain(Context& context) : context_(context) {}

  // False for a problem that no chain takes. This may launch the maps that it had.
  bool TryAdd(const Problem& problem, const PerTensor<std::byte*>& tensors);
  // It must come before anything else uses their tensors, and before Context::Finish().
  void Launch();

 private:
  struct Link {
    Kind kind;
    PerTensor<std::byte*> tensors;

    // Whether the tensor has any byte of the result of `writer`, and whether each thread has the
    // same of both.
    bool Touches(int tensor, const Link& writer) const;
    bool Matches(int tensor, const Link& writer) const;
  };

  bool MayFollow(const Link& next) const;

  Context& context_;
  std::vector<Link> links_;
};

}  // namespace linalgd::cuda
