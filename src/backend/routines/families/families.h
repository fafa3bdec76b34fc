// Routines come in families, so that a GPU's compiler can take each on its own.
#pragma once

#include "backend/task.h"

namespace linalgd::routines {

template <class Device>
using Routine = void (*)(Device&, const Task&);

// Each gives null for an operation of another family.
template <class T, class Device>
Routine<Device> DirectRoutine(Op op);
template <class T, class Device>
Routine<Device> OrthogonalRoutine(Op op);
template <class T, class Device>
Routine<Device> EigenRoutine(Op op);

}  // namespace linalgd::routines
