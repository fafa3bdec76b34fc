// A team is the threads that serve one matrix: some lanes of a warp, or a block. Algorithms are
// written once for both, with sizes known at run time.
//
// The teams of a warp stay in step. So all of them must make the same calls of Sync(), Join() and
// AnyInStep(), and one with nothing to do skips only the work in between.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/joins.h"

namespace linalgd::cuda {

inline constexpr int kMostTeamWarps = 12;
inline constexpr int kMostTeamRegisters = 168;  // With which that many warps fit.
// Of a block's shared memory, for Join().
inline constexpr int kJoinBytes = 2 * kMostTeamWarps * 16;

// Rounded down, and -1 for 0.
__device__ inline int Log2(int x) { return 31 - __clz(x); }

// A thread's part of a row or a column that neighbouring lanes may share.
struct Portion {
  int first;
  int count;
  int stride;
  int ways;    // As for JoinWarp.
  bool leads;  // True in one thread for each line.

  // How many of its entries come before entry `end` of the line.
  __device__ int CountBelow(int end) const {
    return min(count, stride == 1 ? end - first : (end - first + kWarp - 1) / kWarp);
  }
  template <class T>
  __device__ Vec<T> Of(Vec<T> line) const {
    return {line.From(first).data, line.step * stride};
  }
  // The sum over the lanes that share the line.
  template <class T>
  __device__ T Total(T part) const {
    return JoinWarp(part, Plus(), ways);
  }
};

template <bool kIsBlock>
struct Team {
  static constexpr bool kBlock = kIsBlock;

  int lane;
  int size;
  int ways;  // The teams in a warp. Their lanes are interleaved.
  int64_t b;
  bool live;  // A team beyond the end of the batch repeats its last matrix, and stores nothing.
  int joins = 0;

  __device__ bool leads() const { return lane == 0; }
  template <class Visit>
  __device__ void Each(int first, int end, Visit visit) const {
#pragma unroll 1
    for (int i = first + lane; i < end; i += size) visit(i);
  }

  // Calls visit(line, portion) for `count` lines of `length` entries. A thread takes a whole line,
  // unless a block has threads to spare or `side_by_side` asks that a warp read neighbouring
  // entries. Then some lanes get an empty portion of the last line.
  template <class Visit>
  __device__ void EachLine(int count, int length, bool side_by_side, Visit visit) const {
    constexpr int kShortestPortion = 8;
    if constexpr (!kBlock) {
      Each(0, count, [&](int line) { visit(line, Portion{0, length, 1, kWarp, true}); });
    } else {
      // Counted, since ptxas 13.0 for sm_90 miscompiles a comparison of a clamped value with its
      // bound.
      int split_log = 0;
#pragma unroll
      for (int split = 2; split <= kWarp; split *= 2) {
        split_log +=
            side_by_side || (count <= size / split && length >= split * kShortestPortion) ? 1 : 0;
      }
      const int lines = kWarp >> split_log;
      const int part = (lane % kWarp) >> (Log2(kWarp) - split_log);
      const int each = (length + (1 << split_log) - 1) >> split_log;
      const Portion own =
          lines == 1 ? Portion{part, (length - part + kWarp - 1) / kWarp, kWarp, 1, part == 0}
                     : Portion{part * each, min(each, length - (part * each)), 1, lines, part == 0};
#pragma unroll 1
      for (int first = lane / kWarp * lines; first < count; first += size >> split_log) {
        const int line = first + (lane & (lines - 1));
        visit(min(line, count - 1), line < count ? own : Portion{0, 0, 1, lines, false});
      }
    }
  }

  __device__ void Sync() const {
    if constexpr (kBlock) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }

  // Whether `condition`, on which each team agrees, holds for any team that is in step with this.
  __device__ bool AnyInStep(bool condition) const {
    return kBlock ? condition : __any_sync(kWholeWarp, condition) != 0;
  }

  // Every thread gets the result. It is also a Sync().
  template <class V, class Joiner>
  __device__ V Join(V value, Joiner join) {
    if constexpr (kBlock) {
      const V* parts = Publish(JoinWarp(value, join));
      value = parts[0];
#pragma unroll 4
      for (int warp = 1; warp < size / kWarp; ++warp) value = join(value, parts[warp]);
      return value;
    } else {
      __syncwarp();
      return JoinWarp(value, join, ways);
    }
  }

  // The row of a block's Join(candidate, Larger()), at a fraction of the latency. A thread without
  // a candidate offers a negative magnitude.
  template <class R>
  __device__ int BestRow(Candidate<R> candidate) {
    struct alignas(16) Keys {
      unsigned first;
      unsigned rest;
      unsigned earliness;
    };
    const auto best_of_warp = [](Keys own) {
      Keys best{LargestOfLanes<kWarp>(own.first), 0, 0};
      if (sizeof(R) > sizeof(unsigned))
        best.rest = LargestOfLanes<kWarp>(own.first == best.first ? own.rest : 0);
      best.earliness = LargestOfLanes<kWarp>(
          own.first == best.first && own.rest == best.rest ? own.earliness : 0);
      return best;
    };
    const R magnitude = candidate.magnitude;
    const Keys* parts =
        Publish(best_of_warp({magnitude < 0 ? 0 : Key(magnitude) + 1, RestOfKey(magnitude),
                              ~static_cast<unsigned>(candidate.row)}));
    return static_cast<int>(~best_of_warp(parts[min(lane % kWarp, (size / kWarp) - 1)]).earliness);
  }

  // Shows each warp's value to the block. Two buffers in turn make one barrier enough.
  template <class V>
  __device__ const V* Publish(V value) {
    static_assert(kBlock && sizeof(V) <= 16);
    V* parts = reinterpret_cast<V*>(DynamicShared() + ((joins++ & 1) * (kJoinBytes / 2)));
    if (lane % kWarp == 0) parts[lane / kWarp] = value;
    __syncthreads();
    return parts;
  }

  __device__ bool Any(bool condition) { return Join(condition ? 1 : 0, Larger()) != 0; }

  // The team itself, or else the warp of the block that this thread is in.
  __device__ Team<false> OwnWarp() const {
    return {kBlock ? lane % kWarp : lane, kBlock ? kWarp : size, kBlock ? 1 : ways, b, live};
  }
};

}  // namespace linalgd::cuda
