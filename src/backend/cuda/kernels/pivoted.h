// Factorizations whose choice of a pivot depends on all that is left of a matrix. They give each
// matrix a block, and take screened stacks that lie by columns.
#pragma once

#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// A panel of an LDL has the blocks of D that start in so many columns. The last of them may reach
// one column further.
inline constexpr int kLdlPanel = 32;

// The stacks but the last two begin at row and column `first` of the whole.
template <class T>
struct LdlPanelArgs {
  Stack<T> a;
  Stack<int32_t> pivots;
  // These two get the panel's columns of L D and of L, in the rows' present order, with zeros for
  // what is not the panel's. Their product is what the rest of `a` has yet to lose.
  Stack<T> scaled;
  Stack<T> lower;
  Infos overhang;  // The columns of the next panel that this one has taken.
  Infos info;      // It keeps the first failure.
  int first = 0;
  bool symmetric = false;
};

template <class T>
bool TryLdlPanel(Context& context, const LdlPanelArgs<T>& args);

template <class T>
struct PivotedQrArgs {
  Stack<T> a;  // It is normalized, and gets R and the reflectors.
  Stack<T> tau;
  Stack<int32_t> order;
};

template <class T>
bool TryPivotedQr(Context& context, const PivotedQrArgs<T>& args);

}  // namespace linalgd::cuda
