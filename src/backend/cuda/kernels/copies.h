// Copies at the memory's full speed, which the routines' general loops are well short of.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// As routines::Copy. Of `from`, nothing but `part` need exist.
template <class T>
struct CopyJob {
  Stack<T> from;
  Stack<T> to;
  Part part;
  Stack<int32_t> rows_from;
  Status screen;
};

// Returns false, having done nothing, unless the stacks lie alike, in lines of whole packs.
template <class T>
bool TryCopy(Context& context, const CopyJob<T>& job);

}  // namespace linalgd::cuda
