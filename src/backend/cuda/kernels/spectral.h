// Eigenvalues and singular values, with a team of threads for each matrix. The kernels take stacks
// of any layout, and screen, scale and sort by themselves. A matrix that does not converge gets the
// `info` kInfoDoubtful and raises the context's doubt.
#pragma once

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

template <class T>
struct EighArgs {
  Stack<T> a;
  Stack<T> b;  // Present in a generalized problem.
  bool upper = false;
  Stack<Real<T>> values;
  Stack<T> vectors;  // May be absent, or be `a`.
  Infos info;
  SweepLimit sweep_limit;
};

// For a matrix that is not wide. `u` is thin or full, and both it and `vh` may be absent.
template <class T>
struct SvdArgs {
  Stack<T> a;
  Stack<T> u;
  Stack<Real<T>> s;
  Stack<T> vh;
  Infos info;
  SweepLimit sweep_limit;
};

template <class T>
struct EigArgs {
  Stack<T> a;
  Stack<Complex<Real<T>>> values;
  Stack<Complex<Real<T>>> vectors;  // May be absent.
  Infos info;
  SweepLimit sweep_limit;
};

// From here the stages of staged.h are faster than TryEigh and TrySvd, which decline.
inline constexpr int64_t kFirstStagedOrder = 56;

// These return false, having done nothing, for a matrix that is too large for them.
template <class T>
bool TryEigh(Context& context, const EighArgs<T>& args);
template <class T>
bool TrySvd(Context& context, const SvdArgs<T>& args);
template <class T>
bool TryEig(Context& context, const EigArgs<T>& args);

}  // namespace linalgd::cuda
