// The LU, Cholesky and triangular families.
#pragma once

#include "backend/routines/cholesky.h"
#include "backend/routines/families/families.h"
#include "backend/routines/lu.h"
#include "backend/routines/triangular.h"

namespace linalgd::routines {

template <class T, class Device>
Routine<Device> DirectRoutine(Op op) {
  // clang-format off
  switch (op) {
    case Op::kSolve: return Solve<T, Device>;
    case Op::kInv: return Inv<T, Device>;
    case Op::kDet: case Op::kSlogdet: return Det<T, Device>;
    case Op::kCholesky: return Cholesky<T, Device>;
    case Op::kCholeskySolve: return CholeskySolve<T, Device>;
    case Op::kCholeskyInverse: return CholeskyInverse<T, Device>;
    case Op::kLuFactor: return LuFactor<T, Device>;
    case Op::kLuSolve: return LuSolve<T, Device>;
    case Op::kSolveTriangular: return SolveTriangular<T, Device>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace linalgd::routines
