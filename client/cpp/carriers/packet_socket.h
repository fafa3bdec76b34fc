#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "client/cpp/scope.h"

namespace linalgd::detail {

// The API's limits on the packets of a call.
inline constexpr size_t kLargestRequestPacket = size_t{16} << 10;
inline constexpr size_t kLargestAnswerPacket = size_t{64} << 10;

// One connection to a server's --local-socket.
class PacketSocket {
 public:
  // Throws std::system_error.
  explicit PacketSocket(const std::string& path);

  // Sends a packet, and returns the answer, which lasts until the next. It returns nothing if the
  // connection breaks, the call is cancelled or `until` passes. The socket is then of no more use.
  std::optional<std::string_view> Ask(const Scope& scope, std::string_view packet,
                                      Clock::time_point until);

 private:
  Descriptor socket_;
  std::string answer_;
};

}  // namespace linalgd::detail
