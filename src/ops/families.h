// Each family of descriptors has a file of its own.
#pragma once

#include <vector>

#include "ops/cost.h"
#include "ops/operation.h"

namespace linalgd {

std::vector<Operation> DirectOperations();      // LU, Cholesky and triangles.
std::vector<Operation> OrthogonalOperations();  // QR and least squares.
std::vector<Operation> SpectralOperations();    // Eigenvalues and singular values.
std::vector<Operation> ArithmeticOperations();  // Products and sums.

// The thin SVD of an m x n matrix, on which other operations build.
Cost SvdCost(int64_t m, int64_t n);

}  // namespace linalgd
