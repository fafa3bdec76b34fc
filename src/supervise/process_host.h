// What the supervisor and the scheduler need from the operating system. Tests supply a fake.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "ipc/messages.h"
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
};

struct Exit {
  int signal = 0;  // 0 if it exited by itself.
  int code = 0;
  std::string last_output;
};

class ProcessHost {
 public:
  virtual ~ProcessHost() = default;

  // Returns the pid. Throws std::exception.
  virtual int Spawn(ProcessId process, const DeviceSpec& device) = 0;
  // Never blocks. `segments` are those that the job names.
  virtual void Send(ProcessId process, const ipc::Job& job,
                    std::span<const std::shared_ptr<Segment>> segments) = 0;
  virtual void Kill(ProcessId process) = 0;
};

}  // namespace linalgd
