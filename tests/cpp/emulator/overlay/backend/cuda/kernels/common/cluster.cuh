// Takes the place of the file of this name in src/.
#pragma once

#include <algorithm>
#include <type_traits>

#include "backend/cuda/clusters.h"
#include "tests/cpp/emulator/threads.h"

namespace linalgd::cuda {

// As on a card with six multiprocessors.
template <class... Parameters>
void LaunchClusters(Context& context, void (*kernel)(Parameters...), Grid grid, int most,
                    std::type_identity_t<Parameters>... arguments) {
  const int size = std::max(std::min(most, static_cast<int>(6 / grid.blocks)), 1);
  grid.blocks *= size;
  emulator::RunGrid(context, grid, [&] { kernel(arguments...); }, size);
}

inline int ClusterSize() { return static_cast<int>(emulator::place.cluster_size); }
inline unsigned ClusterNumber() { return blockIdx.x / emulator::place.cluster_size; }
inline int RankInCluster() { return static_cast<int>(blockIdx.x % emulator::place.cluster_size); }
inline void SyncCluster() { emulator::Wait(emulator::Barrier::kCluster); }

}  // namespace linalgd::cuda
