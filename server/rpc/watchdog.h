// Cancels the RPCs of clients that stall a transfer, which would hold their memory for ever.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>

#include "core/clock.h"

struct grpc_call;

namespace linalgd {

class Transfer;

// Thread-safe.
class Watchdog {
 public:
  explicit Watchdog(Duration timeout) : timeout_(timeout) {}

  // Call it often. Returns how many RPCs it cancelled.
  int Patrol();

 private:
  friend class Transfer;

  const Duration timeout_;
  std::mutex mutex_;  // Guards the next.
  std::list<Transfer*> transfers_;
};

// The progress of one RPC's bytes. It is watched while it lives, and must not outlive the RPC.
class Transfer {
 public:
  Transfer(Watchdog& watchdog, grpc_call* call);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // The client has the timeout for the next `bytes`, plus what they take at a slow rate. A client
  // that trickles uses up that margin, and does not get it back.
  void Expect(int64_t bytes);
  // While it is our turn. The next Expect() starts afresh.
  void Pause() { deadline_ = Time::max(); }

  bool stalled() const { return stalled_; }

 private:
  friend class Watchdog;

  Watchdog& watchdog_;
  grpc_call* const call_;
  std::list<Transfer*>::iterator place_;
  std::atomic<Time> deadline_ = Time::max();
  std::atomic<bool> stalled_ = false;
};

}  // namespace linalgd
