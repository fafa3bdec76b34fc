// Launches in which a cluster of blocks, which can wait for each other, shares each piece of work.
#pragma once

#include "backend/cuda/context.h"

namespace linalgd::cuda {

// What every whole card with clusters allows.
inline constexpr int kLargestCluster = 8;

// Gives each of the grid's blocks a cluster of up to `most` in its place: as many as let all run at
// once, and no more in all than there are multiprocessors. Without clusters, that is one.
void LaunchClusters(Context& context, const void* kernel, Grid grid, int most, void** arguments);

}  // namespace linalgd::cuda
