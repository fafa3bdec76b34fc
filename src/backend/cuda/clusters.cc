#include "backend/cuda/clusters.h"

#include <algorithm>

#include "backend/blas_types.h"
#include "backend/cuda/classify.h"
#include "backend/cuda/discovery.h"

namespace linalgd::cuda {
namespace {

// What this device has room for, and the kernel was compiled for.
int LargestClusterFor(const void* kernel, int64_t count) {
  constexpr int kFirstWithClusters = 90;
  int device = 0;
  Check(cudaGetDevice(&device), "cudaGetDevice");
  const int64_t each = Attribute(cudaDevAttrMultiProcessorCount, device) / count;
  if (each < 2 || Attribute(cudaDevAttrClusterLaunch, device) == 0) return 1;
  cudaFuncAttributes compiled{};
  Check(cudaFuncGetAttributes(&compiled, kernel), "cudaFuncGetAttributes");
  return compiled.ptxVersion < kFirstWithClusters ? 1 : std::min(Narrow(each), kLargestCluster);
}

}  // namespace

void LaunchClusters(Context& context, const void* kernel, Grid grid, int most, void** arguments) {
  for (int size = most > 1 ? std::min(most, LargestClusterFor(kernel, grid.blocks)) : 1; size > 1;
       --size) {
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               Narrow(context.shared_bytes())),
          "cudaFuncSetAttribute");
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(size), 1, 1};
    const cudaLaunchConfig_t launch{.gridDim = Narrow(grid.blocks * size),
                                    .blockDim = grid.threads,
                                    .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                                    .stream = context.stream(),
                                    .attrs = &cluster,
                                    .numAttrs = 1};
    // A cluster lies within one group of multiprocessors, and the groups differ in size.
    int at_once = 0;
    const cudaError_t asked = cudaOccupancyMaxActiveClusters(&at_once, kernel, &launch);
    if (asked == cudaErrorInvalidClusterSize) {
      // A part of a card may allow only smaller ones.
      cudaGetLastError();
      continue;
    }
    Check(asked, "cudaOccupancyMaxActiveClusters");
    if (at_once >= grid.blocks)
      return Check(cudaLaunchKernelExC(&launch, kernel, arguments), "a kernel launch");
  }
  context.Launch(kernel, grid, arguments);
}

}  // namespace linalgd::cuda
