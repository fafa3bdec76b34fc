// Reciprocal condition numbers, as inverse_norm.h describes them. Each function returns false,
// having done nothing, for work that does not suit it.
#pragma once

#include "backend/cuda/kernels/direct.h"

namespace linalgd::cuda {

template <class T>
struct LuWithConditionArgs {
  LuArgs<T> lu;  // For a solution or an inverse.
  Stack<Real<T>> rcond;
};

// As TrySmallLu, with the exact number.
template <class T>
bool TrySmallLuWithCondition(Context& context, const LuWithConditionArgs<T>& args);
// As TryStripLu, with an estimate. Only for a solution.
template <class T>
bool TryStripLuWithCondition(Context& context, const LuWithConditionArgs<T>& args);

template <class T>
struct EstimateArgs {
  Stack<T> a;
  Stack<double> norms;  // If present, those of `a`, which is then not read.
  Stack<T> lu;
  Stack<Real<T>> rcond;
  Infos verdict;  // If present, a matrix for which it is not 0 has no factors, and gets a blank.
};

template <class T>
bool TryEstimate(Context& context, const EstimateArgs<T>& args);

}  // namespace linalgd::cuda
