// Runs jobs on one lane: merges their parts, and makes do with the device memory that there is.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>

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

// One call's share of a job.
struct Share {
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
  // Runs the shares, which do not broadcast, as the one batch `problem`.
  Report RunMerged(const Problem& problem, std::span<const Share> shares,
                   const Orders& orders = {});

 private:
  Report RunOnCopies(const Problem& problem, Buffers buffers,
                     const PerTensor<ipc::Mirrored>& mirrors, const Orders& orders);

  Backend& backend_;
  Lane& lane_;
  Mender mender_;
  DeviceTurns& turns_;
  DeviceCache& cache_;
  std::unique_ptr<PinnedMemory> staging_;
};

}  // namespace linalgd
