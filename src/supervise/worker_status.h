#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "supervise/process_host.h"

namespace linalgd {

// The numbers are those of linalgd.v1.WorkerState.
enum class WorkerState : uint8_t { kStarting = 1, kReady, kDraining, kFaulted, kQuarantined };

inline constexpr auto kWorkerStateNames =
    std::to_array<std::string_view>({"starting", "ready", "draining", "faulted", "quarantined"});

inline std::string_view Name(WorkerState state) {
  return kWorkerStateNames.at(static_cast<size_t>(state) - 1);
}

// Whether it serves, or is about to.
constexpr bool InService(WorkerState state) {
  return state != WorkerState::kDraining && state != WorkerState::kQuarantined;
}

struct WorkerStatus {
  int slot = 0;
  DeviceSpec device;
  WorkerState state = WorkerState::kStarting;
  int pid = 0;
  int standby_pid = 0;  // Of a standby that is ready.
  int64_t restarts = 0;
  int64_t quarantines = 0;
  std::string last_error;
  std::optional<Duration> next_retry;
  std::string driver;
  std::string libraries;
  int64_t total_memory = 0;
  int64_t used_memory = 0;
  bool has_slabs = false;  // As its last ready process said.
};

}  // namespace linalgd
