// Runs an algorithm with a team for each matrix. An Algorithm has:
//
//   Args                 its arguments
//   kRegisters          the most for each thread
//   Place(room, args)   lays out its views
//   Run(team, args)
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/block/team/room.cuh"
#include "backend/cuda/kernels/block/team/team.cuh"
#include "core/shape.h"

namespace linalgd::cuda {

inline constexpr int kMostWarpsOfTeams = 4;

struct TeamLayout {
  int64_t count;
  int ways_log = 0;
  int shared_bytes = 0;  // Of a warp of teams, or of a block.
  std::byte* device = nullptr;
  int64_t device_bytes = 0;  // Of each block.
};

// These kernels wait on latency, so most of them trade registers for warps.
template <class T>
inline constexpr int kUsualRegisters = sizeof(T) < 16 ? 80 : 128;

template <class Algorithm>
__global__ void __maxnreg__(Algorithm::kRegisters)
    LanesKernel(const typename Algorithm::Args args, const TeamLayout layout) {
  const int warp = threadIdx.x / kWarp;
  const int ways = 1 << layout.ways_log;
  const int slot = threadIdx.x & (ways - 1);
  const int64_t first = ((int64_t{blockIdx.x} * (blockDim.x / kWarp)) + warp) << layout.ways_log;
  if (first >= layout.count) return;
  const bool live = first + slot < layout.count;
  Team<false> team{static_cast<int>(threadIdx.x % kWarp) >> layout.ways_log,
                   kWarp >> layout.ways_log, ways, live ? first + slot : layout.count - 1, live};
  Room<Placing::kShared> room{DynamicShared() + (warp * layout.shared_bytes), nullptr, slot, ways};
  Algorithm algorithm;
  algorithm.Place(room, args);
  algorithm.Run(team, args);
}

template <class Algorithm, Placing kPlacing>
__global__ void __maxnreg__(Algorithm::kRegisters)
    BlockKernel(const typename Algorithm::Args args, const TeamLayout layout) {
  Team<true> team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), 1, blockIdx.x, true};
  Room<kPlacing> room{.shared = DynamicShared(),
                      .device = layout.device + (blockIdx.x * layout.device_bytes),
                      .of_block = true,
                      .capacity = layout.shared_bytes,
                      .shared_bytes = kJoinBytes};
  Algorithm algorithm;
  algorithm.Place(room, args);
  algorithm.Run(team, args);
}

// With `lanes` for each matrix, a power of two, or more where a warp's matrices would be too large.
// Returns false, having done nothing, if even one does not.
template <class Algorithm>
bool LaunchLanes(Context& context, const typename Algorithm::Args& args, int64_t count, int lanes) {
  // Smaller blocks fill shared memory more exactly, but each has some of it set aside.
  constexpr int64_t kBlockBytes = 24 << 10;
  // Beyond this, too few warps fit a multiprocessor, and more lanes for fewer matrices are faster.
  constexpr int64_t kMostWarpBytes = 20 << 10;
  for (; lanes <= kWarp; lanes *= 2) {
    Room<Placing::kCount> room{.ways = kWarp / lanes, .capacity = kSharedBytesOfEveryCard};
    Algorithm().Place(room, args);
    if (!room.fits() || (lanes < kWarp && room.shared_bytes > kMostWarpBytes)) continue;
    const int warps = std::clamp<int64_t>(kBlockBytes / room.shared_bytes, 1, kMostWarpsOfTeams);
    const TeamLayout layout{count, std::countr_zero<unsigned>(room.ways),
                            Narrow(room.shared_bytes)};
    Launch(context, LanesKernel<Algorithm>,
           {CeilDiv(count, warps * room.ways), warps * kWarp, warps * layout.shared_bytes}, args,
           layout);
    return true;
  }
  return false;
}

// With about `threads` for each matrix. Returns false, having done nothing, if it does not fit.
template <class Algorithm, Placing kPlacing = Placing::kShared>
bool LaunchBlocks(Context& context, const typename Algorithm::Args& args, int64_t count,
                  int64_t threads) {
  // Views count in 32 bits.
  constexpr int64_t kMostDeviceBytes = std::numeric_limits<int32_t>::max();
  Room<Placing::kCount> room{
      .of_block = true, .capacity = context.shared_bytes(), .shared_bytes = kJoinBytes};
  Algorithm().Place(room, args);
  const bool may_spill = kPlacing == Placing::kSpill && room.shared_bytes <= room.capacity &&
                         room.device_bytes <= kMostDeviceBytes;
  if (!room.fits() && !may_spill) return false;
  const TeamLayout layout{count, 0, Narrow(room.shared_bytes),
                          room.fits() ? nullptr : context.Allocate(count * room.device_bytes),
                          room.device_bytes};
  const int warps = std::clamp<int64_t>(CeilDiv(threads, kWarp), 1, kMostTeamWarps);
  Launch(context, BlockKernel<Algorithm, kPlacing>, {count, warps * kWarp, layout.shared_bytes},
         args, layout);
  return true;
}

// The power of two of lanes with which none has more than `each` of `work`.
inline int LanesFor(int64_t work, int64_t each) {
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(CeilDiv(work, each)), kWarp));
}

// For a factorization whose threads take rows in a panel, and tiles in a product. Three float32
// matrices of order 128 share a multiprocessor, which more threads for each would only crowd.
template <class T>
int64_t ThreadsForProducts(int64_t rows) {
  if (rows <= 64) return rows <= 48 ? kWarp : rows;
  return sizeof(T) == 4 && rows <= 160 ? std::max<int64_t>(rows, 128) : 2 * rows;
}

// For an algorithm whose threads, or in a tall matrix whose warps, take columns.
template <class Algorithm, class T>
bool LaunchForReflectors(Context& context, const typename Algorithm::Args& args, int64_t count,
                         int64_t rows, int64_t cols) {
  constexpr int64_t kMostRowsForLanes = 64;
  constexpr int kColumnsPerLane = 2;
  if (rows <= kMostRowsForLanes && cols <= kWarp &&
      LaunchLanes<Algorithm>(context, args, count, LanesFor(cols, kColumnsPerLane))) {
    return true;
  }
  return LaunchBlocks<Algorithm>(context, args, count, ThreadsForProducts<T>(std::max(rows, cols)));
}

}  // namespace linalgd::cuda
