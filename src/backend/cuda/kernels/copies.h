// Copies at the memory's full speed, which the routines' general loops are well short of.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// As routines::Copy. Of `from`, nothing but `pattern` need exist.
template <class T>
struct CopyArgs {
  Stack<T> from;
  Stack<T> to;
  Pattern pattern;
  Stack<int32_t> rows_from;
  Infos screen;
};

// Returns false, having done nothing, unless the stacks lie alike in lines of whole packs, or one
// by rows and the other by columns.
template <class T>
bool TryCopy(Context& context, const CopyArgs<T>& args);

}  // namespace linalgd::cuda
