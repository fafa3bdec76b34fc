// Moves bytes between one socket and gRPC. gRPC's own endpoint keeps a buffer as large as its
// largest burst while it waits, so a few hundred idle connections would fill any budget. This one
// allocates only for bytes that have come, and counts them until gRPC lets them go.
#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/status.h>
#include <grpc/event_engine/slice_buffer.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/descriptor.h"

namespace linalgd {

// Received bytes that are still in memory. They count towards the `total` too.
struct Held {
  std::shared_ptr<Held> total;
  std::atomic<int64_t> bytes = 0;
};

// Thread-safe, with one read and one write at a time.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Slices = grpc_event_engine::experimental::SliceBuffer;
  using Callback = absl::AnyInvocable<void(absl::Status)>;

  // The socket must not block. `on_received` is called whenever more bytes are held.
  Connection(Descriptor socket, std::shared_ptr<Held> total, std::function<void()> on_received);

  // As those of gRPC's Endpoint: they return true at once, or else call `done` on another thread.
  bool Read(Callback done, Slices& into);
  bool Write(Callback done, Slices& from);

  // Takes what an edge-triggered epoll has reported.
  void Stir(uint32_t events);
  // Fails what waits, and all that comes later.
  void End();

  int descriptor() const { return socket_.get(); }
  bool ended() const { return ended_; }
  int64_t held_bytes() const { return held_->bytes; }
  // The bytes that have come, and those that the peer's machine has taken.
  int64_t traffic() const;

 private:
  enum class State : uint8_t { kTrying, kStirred, kWaiting };
  // Nothing, if the socket is not ready.
  using Result = std::optional<absl::Status>;

  // The first two belong to whoever began the transfer or took it out of kWaiting.
  struct Transfer {
    Callback done;
    Slices* slices = nullptr;
    Result (Connection::* const attempt)(Slices&);
    std::atomic<State> state = State::kTrying;
  };

  bool Begin(Transfer& transfer, Callback done, Slices& slices);
  Result Pursue(Transfer& transfer);
  void Wake(Transfer& transfer);
  Result Receive(Slices& into);
  void ReceiveRest(Slices& into);
  Result Send(Slices& from);

  const Descriptor socket_;
  const std::shared_ptr<Held> held_ = std::make_shared<Held>();
  const std::function<void()> on_received_;
  Transfer reading_{.attempt = &Connection::Receive};
  Transfer writing_{.attempt = &Connection::Send};
  std::atomic<int64_t> moved_ = 0;
  std::atomic<bool> readable_ = true;  // False only if the socket is known to be empty.
  std::atomic<bool> hung_up_ = false;
  std::atomic<bool> ended_ = false;
};

}  // namespace linalgd
