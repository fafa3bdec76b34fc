// The listening sockets of one address.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "server/observe/log.h"

namespace linalgd {

inline constexpr std::string_view kUnixScheme = "unix:";

class Port {
 public:
  // `address` is HOST:PORT or unix:PATH. A name stands for all its addresses, and 0.0.0.0 and [::]
  // each for both families.
  explicit Port(const std::string& address);
  ~Port();

  // False if the address is in use, or is not this machine's.
  bool is_open() const { return !sockets_.empty(); }
  int number() const { return number_; }

  // From now on `take` gets each new connection, whose socket does not block, on a thread of ours.
  void Accept(std::function<void(Descriptor)> take);

 private:
  void OpenUnix(const std::string& path);
  void OpenTcp(const std::string& host);
  void Loop(const std::stop_token& stop, const std::function<void(Descriptor)>& take);

  std::vector<Descriptor> sockets_;
  std::string path_;  // Of a Unix socket.
  int number_ = 0;
  log::Throttle throttle_;
  std::jthread thread_;
};

}  // namespace linalgd
