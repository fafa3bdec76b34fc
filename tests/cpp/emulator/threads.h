// Runs a kernel's threads as fibers of one CPU thread. Each goes on alone until it meets a barrier,
// and their order keeps changing, so a missing barrier soon gives a wrong answer. Lanes of a warp
// that do not all come to the same kind of barrier end the program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "backend/cuda/context.h"

namespace linalgd::emulator {

inline constexpr int kLanes = 32;

struct Index {
  unsigned x = 0;
};

// Where the running thread is.
struct Place {
  Index thread;
  Index block;
  Index block_size;
  Index grid_size;
  unsigned cluster_size = 1;
  std::byte* shared = nullptr;
};
extern Place place;

enum class Barrier : uint8_t { kWarp, kShuffle, kVote, kBlock, kCluster, kEnd };

// The blocks of a cluster take turns, from one of its barriers to the next.
void RunGrid(const cuda::Context& context, cuda::Grid grid, const std::function<void()>& kernel,
             int cluster_size = 1);
void Wait(Barrier barrier);
// Waits, and returns the word that each lane of the warp gave.
const unsigned* Exchange(Barrier barrier, unsigned word);

}  // namespace linalgd::emulator
