// Decides whether a call may come in, before any memory is allocated for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "memory/layout.h"
#include "server/config.h"
#include "wire/request.h"

namespace linalgd {

// Thread-safe. The methods throw Error.
class Admission {
 public:
  // Counts as a call in flight while it lives.
  using Seat = std::shared_ptr<void>;

  explicit Admission(const Limits& limits)
      : limits_(limits), arena_(std::make_shared<Arena>(limits.host_memory)) {}

  // Refuses a call that could never be served.
  void CheckSize(const wire::Request& request) const;
  Seat TakeSeat();
  // These wait briefly, and not past `deadline`. The first returns nothing if no room came free.
  std::optional<PerTensor<Placement>> TryReserve(const wire::Request& request, Time deadline);
  PerTensor<Placement> Reserve(const wire::Request& request, Time deadline);

  // Refuses all later calls.
  void Close() { closed_ = true; }

  int64_t calls_in_flight() const { return seated_; }
  Arena& arena() const { return *arena_; }

 private:
  Placement Borrow(const Plan& plan, int tensor, const wire::Request::Shared& place);

  const Limits limits_;
  const std::shared_ptr<Arena> arena_;
  std::atomic<int64_t> seated_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace linalgd
