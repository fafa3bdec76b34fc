// Decides whether a call may come in, before any memory is allocated for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "memory/layout.h"
#include "memory/residents.h"
#include "server/config.h"
#include "wire/request.h"

namespace linalgd {

// Thread-safe. The methods throw Error.
class Admission {
 public:
  // Counts as a call in flight while it lives.
  using Seat = std::shared_ptr<void>;

  explicit Admission(const Limits& limits)
      : limits_(limits),
        arena_(std::make_shared<Arena>(limits.host_memory, limits.resident_memory)),
        residents_(limits.max_handles, Now) {}

  // Refuses a call that could never be served.
  void CheckSize(const wire::Request& request) const;
  Seat TakeSeat();
  // These wait briefly, and not past `deadline`. The first returns nothing if no room came free.
  // The second is for a call that has found no room at once.
  // There is a place for each of the request's values.
  std::optional<std::vector<Placement>> TryReserve(const wire::Request& request, Time deadline);
  std::vector<Placement> Reserve(const wire::Request& request, Time deadline);

  // Refuses all later calls.
  void Close() { closed_ = true; }

  int64_t calls_in_flight() const { return seated_; }
  Arena& arena() const { return *arena_; }
  Residents& residents() { return residents_; }

 private:
  std::vector<Placement> BorrowAll(const wire::Request& request, int64_t own_bytes);
  Placement Borrow(const wire::Request& request, const wire::Value& value,
                   const wire::Value::Shared& place);
  bool TryReserveKept(const wire::Request& request, Time deadline, std::vector<Placement>& places);

  const Limits limits_;
  const std::shared_ptr<Arena> arena_;
  Residents residents_;
  std::atomic<int64_t> seated_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace linalgd
