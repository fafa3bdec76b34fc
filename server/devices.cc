#include "server/devices.h"

#include <poll.h>

#include <algorithm>
#include <regex>
#include <stdexcept>

#include "base/machine.h"
#include "base/text.h"
#include "supervise/child.h"
#include "supervise/exits.h"

namespace linalgd {
namespace {

constexpr Duration kListTimeout = std::chrono::seconds(90);

// Longer than a short call and the wait for its client's next. Only where cores are plenty.
constexpr Duration kSpin = std::chrono::milliseconds(5);
constexpr int kCoresToSpin = 8;

void TakeLine(std::string_view line, Inventory& inventory) {
  const std::vector<std::string> fields = Split(line, '\t');
  if (fields.size() >= 4 && fields[0] == "device") {
    inventory.gpus.push_back({.name = "cuda:" + fields[1],
                              .processor = Processor::kGpu,
                              .uuid = fields[2],
                              .model = fields[3],
                              .exclusive = fields.size() > 4 && fields[4] == "exclusive"});
  } else if (fields.size() == 2) {
    inventory.versions[fields[0]] = fields[1];
  }
}

// Returns why there is no GPU, in case none was listed.
std::string ListGpus(const std::filesystem::path& program, Inventory& inventory) {
  if (!std::filesystem::exists(program)) {
    return Cat("there is no ", program.string(), ", so this build has no CUDA support. Run ",
               "scripts/build on a machine with a GPU, or with LINALGD_CUDA=on");
  }
  Child child(program, {"--list"}, {}, -1,
              [&](std::string_view line) { TakeLine(line, inventory); });
  for (const Time deadline = Now() + kListTimeout; Now() < deadline;) {
    pollfd output{child.output_descriptor(), POLLIN, 0};
    poll(&output, 1, 5);
    child.ReadOutput();
    const std::optional<Exit> exit = child.Reap();
    if (!exit) continue;
    if (exit->signal == 0 && exit->code == 0) return "the driver lists no GPU. See nvidia-smi";
    inventory.gpus.clear();
    const bool explained = exit->signal == 0 && exit->code == 1 && !exit->last_output.empty();
    return explained ? exit->last_output : Describe(*exit);
  }
  inventory.gpus.clear();
  return Cat("the driver did not list its GPUs in ", ToSeconds(kListTimeout),
             " s. See whether nvidia-smi hangs too, and the kernel's log for Xid errors");
}

std::vector<DeviceSpec> Resolve(const std::string& entry, const Inventory& inventory) {
  const DeviceSpec cpu{.name = "cpu"};
  if (entry == "cpu" || (entry == "auto" && inventory.gpus.empty())) return {cpu};
  if (inventory.gpus.empty()) {
    throw std::runtime_error(Cat("--devices asks for a GPU, but ", inventory.why_no_gpu));
  }
  if (entry == "auto" || entry == "cuda") return inventory.gpus;
  std::vector<std::string> known;
  for (const DeviceSpec& gpu : inventory.gpus) {
    if (gpu.IsCalled(entry)) return {gpu};
    known.push_back(Cat(gpu.name, " (", gpu.uuid, ')'));
  }
  const char* hint = entry.starts_with("MIG-")
                         ? ". CUDA does not show a process every MIG slice: put this one's UUID in "
                           "CUDA_VISIBLE_DEVICES"
                         : "";
  throw std::runtime_error(
      Cat("--devices names ", entry, ", but this machine has only ", Join(known, ", "), hint));
}

}  // namespace

Inventory TakeInventory(const Config& config) {
  Inventory inventory;
  const std::vector<std::string> entries = Split(config.devices, ',');
  if (std::ranges::count(entries, "cpu") == std::ssize(entries)) return inventory;
  try {
    const std::string why = ListGpus(WorkerProgram(config.worker_dir, Processor::kGpu), inventory);
    if (inventory.gpus.empty()) inventory.why_no_gpu = why;
  } catch (const std::runtime_error& error) {
    inventory.why_no_gpu = error.what();
  }
  return inventory;
}

EngineOptions ChooseDevices(const Config& config, const Inventory& inventory) {
  EngineOptions options{
      .rescue = {.name = "cpu", .threads = config.cpu_threads},
      .worker_folder = config.worker_dir,
      .supervisor = {.standby = !config.no_standby, .heartbeat_timeout = config.heartbeat_timeout},
      .scheduler = {.job_timeout = config.limits.job_timeout, .verify = config.verify}};
  const std::vector<std::string> entries = Split(config.devices, ',');
  const std::regex valid(R"(cpu|cuda|cuda:\d+|(GPU|MIG)-[\w-]+)");
  for (const std::string& entry : entries) {
    if (config.devices == "auto" || std::regex_match(entry, valid)) continue;
    throw std::invalid_argument(Cat("--devices: ", Excerpt(entry), " is not cpu, cuda, cuda:N or ",
                                    "the UUID of a GPU or a MIG slice, and auto must stand alone"));
  }
  for (const std::string& entry : entries) {
    for (DeviceSpec& device : Resolve(entry, inventory))
      options.devices.push_back(std::move(device));
  }
  const bool any_gpu =
      std::ranges::count(options.devices, Processor::kGpu, &DeviceSpec::processor) > 0;
  if (any_gpu && UsableCores() >= kCoresToSpin * std::ssize(options.devices)) options.spin = kSpin;
  const auto cpus = std::ranges::count(options.devices, Processor::kCpu, &DeviceSpec::processor);
  for (DeviceSpec& device : options.devices) {
    if (device.processor == Processor::kGpu) continue;
    device.threads = std::max(config.cpu_threads / static_cast<int>(cpus), 1);
  }
  return options;
}

}  // namespace linalgd
