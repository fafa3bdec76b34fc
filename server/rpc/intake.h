// Bounds the memory of the first messages of calls that are not admitted yet. A message's size is
// known only when it is whole, so all are read at once, and the youngest are turned away when
// memory runs short. The backstop in sockets/connections.cc would bound them too, but it closes
// whole connections.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.h"
#include "core/error.h"
#include "server/call/tenant.h"
#include "server/config.h"

namespace linalgd {

// Thread-safe.
class Intake {
 public:
  // A call whose message is on its way.
  class Reader {
   public:
    virtual ~Reader() = default;
    // May run on any thread.
    virtual void TurnAway(const Error& error) = 0;
    virtual const Tenant& tenant() const = 0;

   private:
    friend class Intake;
    Time since_;
    std::optional<std::list<std::shared_ptr<Reader>>::iterator> place_;
  };

  explicit Intake(const Limits& limits);

  void Begin(const std::shared_ptr<Reader>& reader);
  // Returns false if the reader has been turned away.
  bool End(Reader& reader);

 private:
  void Patrol(const std::stop_token& stop);
  void Shed();

  const Limits limits_;

  std::mutex mutex_;                            // Guards these three.
  std::list<std::shared_ptr<Reader>> readers_;  // The oldest first.
  Time last_begin_;
  std::condition_variable_any begun_;

  std::jthread patrol_;
};

}  // namespace linalgd
