#include "server/sockets/port.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <filesystem>
#include <limits>
#include <memory>

#include "server/sockets/unix_socket.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

constexpr int kAcceptPollMilliseconds = 50;
// A ping cannot find a vanished peer while it waits behind bytes that nobody acknowledges.
constexpr int kUnacknowledgedMilliseconds = 20'000;

void SetOption(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

// Connections inherit the options.
Descriptor Listen(const sockaddr* address, socklen_t size) {
  Descriptor listener(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (address->sa_family == AF_INET6) SetOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (address->sa_family != AF_UNIX) {
    SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    SetOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, kUnacknowledgedMilliseconds);
  }
  const bool open = bind(listener.get(), address, size) == 0 &&
                    listen(listener.get(), std::numeric_limits<int>::max()) == 0;
  return open ? std::move(listener) : Descriptor();
}

in_port_t& PortIn(sockaddr& address) {
  return address.sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(address).sin6_port
                                       : reinterpret_cast<sockaddr_in&>(address).sin_port;
}

}  // namespace

Port::Port(const std::string& address) {
  if (address.starts_with(kUnixScheme)) {
    OpenUnix(address.substr(kUnixScheme.size()));
    return;
  }
  const size_t colon = address.rfind(':');
  const std::string host =
      address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  number_ = std::stoi(address.substr(colon + 1));
  const bool any = host == "0.0.0.0" || host == "::";
  OpenTcp(any ? "::" : host);
  if (any && !is_open()) OpenTcp("0.0.0.0");
}

Port::~Port() {
  if (!path_.empty()) unlink(path_.c_str());
}

void Port::OpenUnix(const std::string& path) {
  const sockaddr_un address = UnixAddress(path);
  std::error_code absent;
  if (std::filesystem::is_socket(path, absent) && !UnixSocketInUse(path, SOCK_STREAM)) {
    unlink(path.c_str());
  }
  Descriptor listener = Listen(reinterpret_cast<const sockaddr*>(&address), sizeof(address));
  if (!listener) return;
  sockets_.push_back(std::move(listener));
  path_ = path;
}

void Port::OpenTcp(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  for (addrinfo* each = first; each != nullptr; each = each->ai_next) {
    PortIn(*each->ai_addr) = htons(number_);
    Descriptor listener = Listen(each->ai_addr, each->ai_addrlen);
    if (!listener) continue;
    // Where the system chooses, the later addresses get the number of the first.
    getsockname(listener.get(), each->ai_addr, &each->ai_addrlen);
    number_ = ntohs(PortIn(*each->ai_addr));
    sockets_.push_back(std::move(listener));
  }
}

void Port::Accept(std::function<void(Descriptor)> take) {
  thread_ = std::jthread(
      [this, take = std::move(take)](const std::stop_token& stop) { Loop(stop, take); });
}

void Port::Loop(const std::stop_token& stop, const std::function<void(Descriptor)>& take) {
  std::vector<pollfd> watched;
  for (const Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN, 0});
  while (!stop.stop_requested()) {
    if (poll(watched.data(), watched.size(), kAcceptPollMilliseconds) <= 0) continue;
    for (const pollfd& polled : watched) {
      Descriptor connection(accept4(polled.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      const int error = errno;
      if (connection) {
        take(std::move(connection));
      } else if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
        if (throttle_.Pass()) {
          log::Write(log::Level::kWarning, "a new connection must wait",
                     {{"why", std::generic_category().message(error)}});
        }
        std::this_thread::sleep_for(10ms);  // The connection is still waiting, so poll() would not.
      }
    }
  }
}

}  // namespace linalgd
