// Cancels the RPCs of clients that stall a transfer, which would hold their memory for ever.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "core/clock.h"

struct grpc_call;

namespace linalgd {

// The progress of one RPC's bytes. It is watched for as long as it lives.
class Transfer {
 public:
  explicit Transfer(Duration timeout) : timeout_(timeout) {}

  // The client has the timeout for the next `bytes`, plus what they take at a slow rate. A client
  // that trickles uses up that margin, and does not get it back.
  void Expect(int64_t bytes);
  // While it is our turn. The next Expect() starts afresh.
  void Pause();

  bool stalled() const { return stalled_; }

 private:
  friend class Watchdog;

  const Duration timeout_;
  std::atomic<Time> deadline_ = Time::max();
  std::atomic<bool> stalled_ = false;
};

// Thread-safe.
class Watchdog {
 public:
  explicit Watchdog(Duration timeout) : timeout_(timeout) {}
  ~Watchdog();

  std::shared_ptr<Transfer> Watch(grpc_call* call);
  // Call it often. Returns how many RPCs it cancelled.
  int Patrol();

 private:
  struct Entry {
    grpc_call* call;  // We hold a reference, since a reply may outlive its handler.
    std::weak_ptr<Transfer> transfer;
  };

  const Duration timeout_;
  std::mutex mutex_;  // Guards the next.
  std::list<Entry> entries_;
};

}  // namespace linalgd
