// A block's place in its cluster. After a plain launch, and on a card without clusters, each block
// is one by itself. The tests' emulator has its own version of this file.
#pragma once

#include <type_traits>

#include "backend/cuda/clusters.h"

namespace linalgd::cuda {

template <class... Parameters>
void LaunchClusters(Context& context, void (*kernel)(Parameters...), Grid grid, int most,
                    std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  LaunchClusters(context, reinterpret_cast<const void*>(kernel), grid, most, addresses);
}

#if __CUDA_ARCH__ >= 900
__device__ inline unsigned ClusterNumber() { return __clusterIdx().x; }
__device__ inline int ClusterSize() { return static_cast<int>(__clusterSizeInBlocks()); }
__device__ inline int RankInCluster() { return static_cast<int>(__clusterRelativeBlockRank()); }
// A barrier for all its threads, which also orders their accesses to device memory.
__device__ inline void SyncCluster() {
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}
#else
__device__ inline unsigned ClusterNumber() { return blockIdx.x; }
__device__ inline int ClusterSize() { return 1; }
__device__ inline int RankInCluster() { return 0; }
__device__ inline void SyncCluster() { __syncthreads(); }
#endif

}  // namespace linalgd::cuda
