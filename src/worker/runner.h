// Runs jobs on one lane: merges their pieces, and makes do with the device memory that there is.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "worker/device_cache.h"
#include "worker/mender.h"
#include "worker/pinned.h"

namespace linalgd {

// Lanes share the device, but one that is out of memory may ask to have it alone.
class DeviceTurns {
 public:
  std::shared_lock<std::shared_mutex> Share() {
    const std::scoped_lock in_line(line_);
    return std::shared_lock(users_);
  }
  std::unique_lock<std::shared_mutex> Own() {
    const std::scoped_lock in_line(line_);
    return std::unique_lock(users_);
  }

 private:
  std::mutex line_;  // Keeps newcomers from starving a lane that waits in Own().
  std::shared_mutex users_;
};

// One call's piece in a merged job.
struct PieceBuffers {
  int64_t count = 0;
  Buffers buffers;
};

// The methods throw BackendError. Trouble::kOutOfMemory then means that one matrix does not fit.
class Runner {
 public:
  // `cpu` is as for Mender.
  Runner(Backend& backend, Lane& lane, Lane* cpu, DeviceTurns& turns, DeviceCache& cache)
      : backend_(backend), lane_(lane), mender_(lane, cpu), turns_(turns), cache_(cache) {}

  Report Run(const Problem& problem, const Buffers& buffers, const Orders& orders = {});
  // The same, reading and writing the device's own copies of the tensors that have `mirrors`.
  Report RunMirrored(const Problem& problem, const Buffers& buffers,
                     PerTensor<ipc::Mirrored> mirrors, const Orders& orders = {});
  // Runs the pieces, which do not broadcast, as the one batch `problem`.
  Report RunMerged(const Problem& problem, std::span<const PieceBuffers> pieces,
                   const Orders& orders = {});
  // Copies the operand to the output. One of them at least stays on the device.
  void Transfer(const Problem& problem, const Buffers& buffers);
  // For steps that have lagged, if no step follows them after all.
  void Wait();

 private:
  Report RunOnCopies(const Problem& problem, Buffers buffers,
                     const PerTensor<ipc::Mirrored>& mirrors, const Orders& orders);

  Backend& backend_;
  Lane& lane_;
  Mender mender_;
  DeviceTurns& turns_;
  DeviceCache& cache_;
  std::unique_ptr<PinnedMemory> staging_;
  // Those that the device may still be using, which the cache must not drop.
  std::vector<std::shared_ptr<DeviceCache::Copy>> lagging_copies_;
};

}  // namespace linalgd
