// linalgd-cpu-worker and linalgd-cuda-worker. Only the server starts them.
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "base/heap.h"
#include "worker/worker.h"

namespace linalgd {
namespace {

// A library in the server may have opened a descriptor without close-on-exec.
void CloseInheritedDescriptors(int keep) {
  std::vector<int> open;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc)) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : open) {
    if (number > STDERR_FILENO && number != keep) close(number);
  }
}

int Main(const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"--list"}) {
    std::cout << ListDevices();
    return 0;
  }
  std::map<std::string, std::string> flags = {
      {"--threads", "1"}, {"--heartbeat-ms", "250"}, {"--spin-us", "0"}};
  for (size_t k = 0; k + 1 < arguments.size(); k += 2) flags[arguments[k]] = arguments[k + 1];
  if (!flags.contains("--socket-fd")) {
    std::cerr << "This program is a worker of linalgd, which starts it.\n";
    return 2;
  }

  KeepFreedMemory();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int socket = std::stoi(flags["--socket-fd"]);
  CloseInheritedDescriptors(socket);
  Worker worker(Descriptor(socket), std::chrono::microseconds(std::stoi(flags["--spin-us"])));
  worker.Serve({.uuid = flags["--uuid"], .threads = std::stoi(flags["--threads"])},
               std::chrono::milliseconds(std::stoi(flags["--heartbeat-ms"])));
}

}  // namespace
}  // namespace linalgd

int main(int argc, char** argv) {
  try {
    return linalgd::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
