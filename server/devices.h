// Turns --devices into workers. The server never loads CUDA, so it asks the CUDA worker.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schedule/engine.h"
#include "server/config.h"

namespace linalgd {

struct Inventory {
  std::vector<DeviceSpec> gpus;
  std::map<std::string, std::string> versions;  // "driver", "runtime" and "libraries".
  std::string why_no_gpu;                       // The cause and the cure, if there is none.
};

// Looks only if --devices may need a GPU.
Inventory TakeInventory(const Config& config);

// Throws std::invalid_argument for a malformed --devices, and std::runtime_error for one that this
// machine cannot meet.
EngineOptions ChooseDevices(const Config& config, const Inventory& inventory);

}  // namespace linalgd
