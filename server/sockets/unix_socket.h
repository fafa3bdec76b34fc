#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <stdexcept>
#include <string>

#include "base/descriptor.h"
#include "base/text.h"

namespace linalgd {

// Throws std::runtime_error for a path that is too long.
inline sockaddr_un UnixAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof(address.sun_path) - 1) < path.size()) {
    throw std::runtime_error(Cat("a socket's path may have ", sizeof(address.sun_path) - 1,
                                 " bytes, and ", path, " has more"));
  }
  return address;
}

// Whether some program listens there, as opposed to having left its socket behind.
inline bool UnixSocketInUse(const std::string& path, int type) {
  const sockaddr_un address = UnixAddress(path);
  const Descriptor probe(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
         errno == EPROTOTYPE || errno == EAGAIN;
}

}  // namespace linalgd
