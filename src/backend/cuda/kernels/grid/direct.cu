#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/families/direct.h"

LINALGD_INSTANTIATE_FAMILY(DirectRoutine);
