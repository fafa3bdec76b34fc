// Cancels the RPCs of clients that stall a transfer, which would hold their memory for ever.
#pragma once

#include <grpcpp/server_context.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "base/clock.h"
#include "core/error.h"
#include "server/call/tenant.h"
#include "server/observe/refusals.h"

namespace linalgd {

class Transfer;

// Thread-safe.
class Watchdog {
 public:
  // The bytes that have crossed the connection of a peer so far, both ways.
  using Traffic = std::function<int64_t(const std::string& peer)>;

  Watchdog(Duration timeout, Refusals& refusals) : timeout_(timeout), refusals_(refusals) {}

  // Call it often.
  void Patrol(const Traffic& traffic);

  static Error Stalled() {
    return {Reason::kTransferStalled, "the client stalled the transfer (--transfer-timeout)"};
  }

 private:
  friend class Transfer;

  const Duration timeout_;
  Refusals& refusals_;
  std::mutex mutex_;  // Guards the next.
  std::list<Transfer*> transfers_;
};

// The progress of one RPC's bytes. It is watched while it lives, and must not outlive the RPC.
class Transfer {
 public:
  Transfer(Watchdog& watchdog, grpc::ServerContextBase& context, TenantPtr tenant);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // The client has the timeout for the next `bytes`, plus what they take at a slow rate. A client
  // that trickles uses up that margin, and does not get it back. gRPC says nothing of a message
  // until it is whole, so meanwhile the connection must keep that rate.
  void Expect(int64_t bytes);
  // While it is our turn. The next Expect() starts afresh.
  void Pause();

  bool stalled() const { return stalled_; }

 private:
  friend class Watchdog;

  struct Pace {
    int64_t traffic;
    Time deadline;
  };

  bool IsOverdue(const Watchdog::Traffic& traffic);

  Watchdog& watchdog_;
  grpc::ServerContextBase& context_;
  const TenantPtr tenant_;
  std::list<Transfer*>::iterator place_;
  std::atomic<Time> deadline_ = Time::max();
  std::atomic<bool> afresh_ = false;
  std::optional<Pace> pace_;  // Only the patrol uses it.
  std::atomic<bool> stalled_ = false;
};

}  // namespace linalgd
