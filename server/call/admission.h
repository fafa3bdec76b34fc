// Decides whether a call may come in, before any memory is allocated for it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "memory/device_arena.h"
#include "memory/line.h"
#include "memory/residents.h"
#include "server/call/borrowed.h"
#include "server/call/footprint.h"
#include "server/call/tenant.h"
#include "server/config.h"
#include "wire/request.h"

namespace linalgd {

// Thread-safe. The methods throw Error, and none waits: one thread serves all calls that do.
class Admission {
 public:
  // Counts as a call in flight while it lives.
  using Seat = std::shared_ptr<void>;

  explicit Admission(const Limits& limits);
  ~Admission();

  // The server's limits, or the tenant's where those are lower.
  Limits LimitsOf(const Tenant& tenant) const;

  // Refuses a call that could never be served.
  void CheckSize(const wire::Request& request, const Need& need, const Tenant& tenant) const;
  Seat TakeSeat(const TenantPtr& tenant);
  // Bounds the memory of long pipelines while they are decoded, which is before they have a seat.
  Seat TakeRoomToDecode(int steps);
  // It comes before any reservation, so that making room cannot drop what it takes.
  Borrowed Borrow(const wire::Request& request, const Tenant& tenant);
  // Refuses a call that is too large with the whole of its buffers on the host. This also adds the
  // call's plans to its `need`.
  void CountBuffers(const wire::Request& request, int64_t buffer_bytes, Need& need,
                    const Tenant& tenant) const;

  // Returns nothing if the call would have to wait.
  std::optional<Reservation> TryReserve(const Need& need, const TenantPtr& tenant);
  // After that. The waiter's `done` may run on any thread and before this returns, and must be
  // brief.
  Line::Id Wait(const wire::Request& request, const Tenant& tenant, Line::Waiter waiter);
  void StopWaiting(Line::Id waiter);
  // For a call that has waited in vain.
  Error Explain(Shortage shortage, const wire::Request& request, const Need& need,
                const Tenant& tenant) const;

  // Takes a client's buffer, on the host or on a GPU, and returns its name.
  std::string Share(std::shared_ptr<Segment> buffer, const TenantPtr& tenant);
  bool Hosts(const std::string& buffer) const;
  void Disown(const std::string& buffer);

  // Refuses all later calls.
  void Close() { closed_ = true; }

  bool is_closed() const { return closed_; }
  int64_t calls_in_flight() const { return seated_; }
  int64_t calls_waiting() const { return line_.size(); }
  Arena& arena() const { return *arena_; }
  DeviceArena& device_arena() const { return *device_arena_; }
  Residents& residents() { return residents_; }

 private:
  Placement BorrowShared(const wire::Request& request, const wire::Value& value,
                         const wire::Shared& place);
  std::string ShareOnDevice(std::shared_ptr<Segment> buffer, const TenantPtr& tenant);
  // Nothing unless resident tensors leave the call no room. With `to_keep`, for what it keeps too.
  std::optional<Error> WhyCrowdedOut(const wire::Request& request, const Need& need,
                                     const Tenant& tenant, bool to_keep) const;
  void ServeLine(const std::stop_token& stop);
  void Stir();

  const Limits limits_;
  const std::shared_ptr<Arena> arena_;
  const std::shared_ptr<DeviceArena> device_arena_;
  Residents residents_;
  Line line_;
  std::atomic<int64_t> seated_ = 0;
  std::atomic<int> steps_in_decoding_ = 0;
  std::atomic<bool> closed_ = false;

  std::mutex mutex_;  // Guards the next.
  bool stirred_ = false;
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace linalgd
