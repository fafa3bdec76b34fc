#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/families/orthogonal.h"

LINALGD_INSTANTIATE_FAMILY(OrthogonalRoutine);
