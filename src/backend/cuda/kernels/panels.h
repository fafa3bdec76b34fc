// The kernels of the blocked methods. They take screened stacks of any layout, and are fastest on
// row-major ones.
#pragma once

#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/stack.h"

namespace linalgd::cuda {

inline constexpr int kWidestLuPanel = 32;
inline constexpr int kMostReorderedRows = 128;

template <class T>
class Panels {
 public:
  // The most columns of this height that Factor() takes, or 0.
  static int64_t LuWidth(const Context& context, int64_t rows);
  // The LU of a panel in a block's registers, with its `pivots` and `order`.
  static void Factor(Context& context, const LuArgs<T>& args);
  // Repeats the row exchanges of a factored panel in all other columns. `rows` has all the columns,
  // from the panel's first row down.
  static void Exchange(Context& context, const LuArgs<T>& args, const Stack<T>& rows);
  // Puts the rows of `a` in the `order` that an LU gave.
  static void Reorder(Context& context, const Stack<T>& a, const Stack<int32_t>& order);
};

// Overwrites x with the solution of a x = x, or of conj(a) x = x.
template <class T>
struct SweepArgs {
  Stack<T> a;
  Stack<T> x;
  bool upper = false;
  bool unit = false;
  bool conjugate = false;
  int solved = 0;  // So many rows, from where the substitution starts, hold the solution already.
};

// For many right-hand sides. The time grows with the square of the order, at a fraction of a
// product's speed, so that should be modest.
template <class T>
void Sweep(Context& context, SweepArgs<T> args);

}  // namespace linalgd::cuda
