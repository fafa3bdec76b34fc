// What the supervisor and the scheduler need from the operating system. Tests supply a fake.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ipc/messages.h"
#include "memory/mirror.h"
#include "memory/segment.h"
#include "ops/cost.h"

namespace linalgd {

// Unlike a pid, it is never used twice. 0 is no process.
using ProcessId = uint64_t;

// One entry of --devices.
struct DeviceSpec {
  std::string name;  // "cuda:N" or "cpu".
  Processor processor = Processor::kCpu;
  std::string uuid;  // Empty for the CPU.
  std::string model;
  int threads = 1;  // For the CPU.
  // The GPU is in exclusive-process mode, so a second process cannot start on it.
  bool exclusive = false;

  // By its name or its UUID. The UUID of a MIG slice may also be written with "GPU-".
  bool IsCalled(const std::string& word) const {
    if (word == name) return true;
    return !uuid.empty() &&
           (word == uuid || (uuid.starts_with("MIG-") && word == "GPU" + uuid.substr(3)));
  }
};

struct Exit {
  int signal = 0;  // 0 if it exited by itself.
  int code = 0;
  std::string last_output;
};

// What a job names, and the worker keeps until the server has dropped it.
struct JobMemory {
  std::vector<std::shared_ptr<Segment>> segments;
  std::vector<std::shared_ptr<Mirror>> mirrors;
};

class ProcessHost {
 public:
  virtual ~ProcessHost() = default;

  // Returns the pid. Throws std::exception.
  virtual int Spawn(ProcessId process, const DeviceSpec& device) = 0;
  // Never blocks.
  virtual void Send(ProcessId process, const ipc::Job& job, const JobMemory& memory) = 0;
  virtual void Kill(ProcessId process) = 0;
};

}  // namespace linalgd
