#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
struct ExpmArgs {
  Stack<T> a;
  Stack<T> out;
  Infos info;
};

// Goes from the operand to the output and `info`, with all the powers in shared memory. Returns
// false, having done nothing, for a matrix that is too large for that.
template <class T>
bool TryExpm(Context& context, const ExpmArgs<T>& args);

}  // namespace linalgd::cuda
