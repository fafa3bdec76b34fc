#pragma once

#include <regex>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "linalgd/client.h"
#include "supervise/child.h"
#include "tests/cpp/programs.h"

namespace linalgd::test {

// A server on loopback, with limits so low that small calls travel in parts.
class Server {
 public:
  explicit Server(std::vector<std::string> flags, const std::string& listen = "127.0.0.1:0")
      : child_(ProgramFolder() / "linalgd", WithLowLimits(std::move(flags), listen), {}, -1,
               [this](std::string_view line) { Read(line); }) {
    for (const Time deadline = Now() + std::chrono::seconds(60);
         address_.empty() || !Client(address_, {.connections = 1}).IsServing();) {
      if (Now() > deadline) throw std::runtime_error("the server did not start");
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      child_.ReadOutput();
    }
  }

  Server() : Server(std::vector<std::string>()) {}

  const std::string& address() const { return address_; }
  int pid() const { return child_.pid(); }

 private:
  static std::vector<std::string> WithLowLimits(std::vector<std::string> flags,
                                                const std::string& listen) {
    flags.insert(flags.end(), {"--listen=" + listen, "--metrics-listen=off", "--devices=cpu",
                               "--no-standby", "--host-memory=1MiB", "--max-message-size=64KiB"});
    return flags;
  }

  void Read(std::string_view line) {
    std::cmatch match;
    if (std::regex_search(line.begin(), line.end(), match, std::regex("listening address=(\\S+)")))
      address_ = match[1];
  }

  std::string address_;
  Child child_;
};

inline std::vector<double> Values(const Tensor& tensor) {
  const Tensor converted = tensor.As(v1::DTYPE_FLOAT64);
  return {converted.values<double>().begin(), converted.values<double>().end()};
}

}  // namespace linalgd::test
