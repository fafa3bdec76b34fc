// A worker's side of the device memory that outlives it. A slab is writable only while a job that
// writes it runs. So a fault cannot spoil a finished tensor: a stray write into one is itself a
// fault, and changes nothing.
#pragma once

#include <condition_variable>
#include <functional>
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

// The jobs that a worker is running. To seal a slab takes as long as a short kernel, so a job that
// ends while no other runs answers first. No job starts until it has sealed, so no kernel ever runs
// while a finished tensor is writable.
class SlabTurns {
 public:
  // One job. Its slabs must outlive it.
  class Turn {
   public:
    explicit Turn(SlabTurns& turns);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Makes a slab writable. Throws BackendError.
    void Open(Slab& slab);
    // Once the device has finished: seals what was opened, and calls `answer`. If this throws, it
    // is fatal.
    void End(const std::function<void()>& answer);

   private:
    void Seal();

    SlabTurns& turns_;
    std::vector<Slab*> opened_;
    bool shuts_out_others_ = false;
  };

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable sealed_;
  int running_ = 0;
  bool is_sealing_ = false;
};

}  // namespace linalgd
