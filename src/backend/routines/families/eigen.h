// The eigenproblems.
#pragma once

#include "backend/routines/eig.h"
#include "backend/routines/eigh.h"
#include "backend/routines/families/families.h"

namespace linalgd::routines {

template <class T, class Device>
Routine<Device> EigenRoutine(Op op) {
  // clang-format off
  switch (op) {
    case Op::kEigh: case Op::kEigvalsh: return Eigh<T, Device>;
    case Op::kEig: case Op::kEigvals: return Eig<T, Device>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace linalgd::routines
