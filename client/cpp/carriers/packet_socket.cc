#include "client/cpp/carriers/packet_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

namespace linalgd::detail {

PacketSocket::PacketSocket(const std::string& path)
    : socket_(
          CheckSystem(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")),
      answer_(kLargestAnswerPacket, '\0') {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path))
    throw std::system_error(ENAMETOOLONG, std::generic_category(), "connect");
  std::ranges::copy(path, address.sun_path);
  CheckSystem(connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)),
              "connect");
}

std::optional<std::string_view> PacketSocket::Ask(const Scope& scope, std::string_view packet,
                                                  Clock::time_point until) {
  const int number = socket_.get();
  const std::stop_callback cancel(scope.cancellation(), [&] { shutdown(number, SHUT_RDWR); });
  if (send(number, packet.data(), packet.size(), MSG_NOSIGNAL) < 0) return std::nullopt;
  for (pollfd watched{.fd = number, .events = POLLIN}; watched.revents == 0;) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count();
    if (left <= 0) return std::nullopt;
    // Without a deadline the kernel need set no timer.
    const int wait = left > std::numeric_limits<int>::max() ? -1 : static_cast<int>(left);
    if (poll(&watched, 1, wait) < 0 && errno != EINTR) return std::nullopt;
  }
  const ssize_t size = recv(number, answer_.data(), answer_.size(), 0);
  if (size <= 0) return std::nullopt;
  return std::string_view(answer_).substr(0, size);
}

}  // namespace linalgd::detail
