#include "server/check.h"

#include <algorithm>
#include <iostream>
#include <thread>

#include "server/devices.h"

namespace linalgd {
namespace {

bool HasVerdict(const WorkerStatus& worker) {
  return worker.state == WorkerState::kReady || !worker.last_error.empty();
}

void Print(const WorkerStatus& worker) {
  const DeviceSpec& device = worker.device;
  std::cout << device.name << ": " << (device.model.empty() ? "CPU" : device.model);
  if (!device.uuid.empty()) std::cout << ", " << device.uuid;
  if (worker.total_memory > 0) std::cout << ", " << FormatBytes(worker.total_memory);
  if (device.exclusive) std::cout << ", in exclusive-process mode, so it gets no standby";
  if (device.processor == Processor::kCpu && !worker.libraries.empty()) {
    std::cout << ", " << device.threads << " threads, " << worker.libraries;
  }
  std::cout << (worker.last_error.empty() ? "\n  self-test passed" : "\n  FAILED: ")
            << worker.last_error << '\n';
}

}  // namespace

bool CheckDevices(const Config& config) {
  std::cout << "linalgd " << LINALGD_VERSION << '\n';
  const Inventory inventory = TakeInventory(config);
  for (const auto& [what, version] : inventory.versions) {
    std::cout << what << ": " << (what == "libraries" ? "" : "CUDA ") << version << '\n';
  }
  EngineOptions options = ChooseDevices(config, inventory);
  if (!inventory.why_no_gpu.empty()) std::cout << "no GPU: " << inventory.why_no_gpu << '\n';
  options.supervisor.standby = false;

  Observer silence;
  Engine engine(options, silence);
  EngineStatus status = engine.status();
  while (!std::ranges::all_of(status.workers, HasVerdict)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    status = engine.status();
  }
  std::ranges::for_each(status.workers, Print);
  return std::ranges::all_of(status.workers, &std::string::empty, &WorkerStatus::last_error);
}

}  // namespace linalgd
