// Decides whether and when a failed attempt is repeated. It does no I/O. gRPC's own retries would
// not do: they end once a request outgrows a small buffer.
#pragma once

#include "linalgd/client.h"

namespace linalgd::detail {

using Clock = std::chrono::system_clock;  // The one that gRPC's deadlines take.

class Retries {
 public:
  Retries(const ClientOptions& options, Clock::time_point deadline)
      : options_(options), deadline_(deadline) {}

  // Returns nothing if the error is final.
  std::optional<std::chrono::milliseconds> WaitAfter(const RpcError& error, Clock::time_point now);

 private:
  const ClientOptions& options_;
  const Clock::time_point deadline_;
  std::chrono::milliseconds backoff_{20};
  std::optional<Clock::time_point> since_;  // When the server became busy, or unavailable.
  bool was_busy_ = false;
};

// Only these two read gRPC's own text, since it gives such errors no code of their own.
bool IsOversizedMessage(const RpcError& error);
// A server whose transport memory is full hangs up on new connections, and ends health watches.
bool IsTurnedAway(const RpcError& error);

}  // namespace linalgd::detail
