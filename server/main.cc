#include <csignal>
#include <iostream>
#include <stdexcept>

#include "base/heap.h"
#include "server/check.h"
#include "server/config.h"
#include "server/observe/log.h"
#include "server/server.h"

namespace linalgd {
namespace {

int Run(const Config& config) {
  KeepFreedMemory();
  // A write to a closed pipe, or past `ulimit -f`, then fails and ends nothing.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  log::Configure(config.log_format, config.log_level);
  try {
    if (config.check) return CheckDevices(config) ? 0 : 1;
    return Serve(config) ? 0 : 1;
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    if (config.check) {
      std::cout << "FAILED: " << error.what() << '\n';
    } else {
      log::Write(log::Level::kError, "cannot start", {{"why", error.what()}});
    }
    return 1;
  }
}

}  // namespace
}  // namespace linalgd

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory can.
int main(int argc, char** argv) {
  const auto parsed = linalgd::ParseFlags(argc, argv);
  const auto* config = std::get_if<linalgd::Config>(&parsed);
  if (config == nullptr) return std::get<int>(parsed);
  const int status = linalgd::Run(*config);
  linalgd::log::Flush();
  return status;
}
