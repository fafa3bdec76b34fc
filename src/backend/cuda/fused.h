// Operations that one of our kernels does from the operands to the outputs. Each function returns
// whether it took the task.
#pragma once

#include "backend/cuda/context.h"
#include "backend/task.h"

namespace linalgd::cuda {

// The LU, Cholesky and triangular families, and the exponential.
bool TryFusedDirect(Context& context, const Task& task);
// QR, least squares, the eigenproblems and the SVD.
bool TryFusedOrthogonal(Context& context, const Task& task);

}  // namespace linalgd::cuda
