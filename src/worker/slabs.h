// A worker's side of the device memory that outlives it. A slab is writable only while a job that
// writes it runs. So a fault cannot spoil a finished tensor: a stray write into one is itself a
// fault, and changes nothing.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/slabs.h"

namespace linalgd {

// Thread-safe. The methods throw BackendError.
class Slab {
 public:
  Slab(SlabDriver& driver, Descriptor file, int64_t size)
      : driver_(driver), file_(std::move(file)), size_(size) {}

  // Maps it, when it is first needed.
  std::byte* Reach();
  // After that. It is writable while it has writers.
  void AddWriter();
  void RemoveWriter();

 private:
  SlabDriver& driver_;
  std::mutex mutex_;  // Guards all below.
  Descriptor file_;
  const int64_t size_;
  std::unique_ptr<SlabMapping> mapping_;
  int writers_ = 0;
};

struct SlabUse {
  Slab* slab = nullptr;
  bool writes = false;
};

// The jobs that use slabs, in the order in which they came. The driver does not promise that a slab
// can be read while its access changes, so one that only reads it never runs beside one that
// writes it. Only a client that has one buffer in two calls at once makes a job wait here.
class SlabTurns {
 public:
  // One job's use of its slabs, which must outlive it.
  class Turn {
   public:
    // Waits for the earlier jobs that stand in its way, and if there are any says so first.
    Turn(SlabTurns& turns, std::vector<SlabUse> uses, const std::function<void()>& on_waiting = {});
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Makes writable what the job writes. Throws BackendError.
    void Open();
    // Once the device has finished, even if Open() has failed. If this throws, it is fatal.
    void Seal();

   private:
    bool Conflicts(const Turn& other) const;

    SlabTurns& turns_;
    const std::vector<SlabUse> uses_;
    std::vector<Slab*> opened_;
  };

 private:
  std::mutex mutex_;  // Guards the list.
  std::condition_variable ended_;
  std::list<const Turn*> turns_;
};

}  // namespace linalgd
