// Writes the log to standard error. Lines are written under the engine's lock, so a reader that
// stands still must cost lines, and not calls.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace linalgd::log {

// Thread-safe. It must never be destroyed, since its thread may be stuck in a write.
class Outlet {
 public:
  // `on_loss` is told how many lines were dropped, once the reader has caught up. It may Put().
  explicit Outlet(std::function<void(int64_t lines)> on_loss);

  // While the reader keeps up, the line has been written when this returns.
  void Put(std::string_view line);
  // Waits a moment for a reader that has fallen behind.
  void Flush();

 private:
  [[noreturn]] void Loop();

  const std::function<void(int64_t)> on_loss_;
  const bool is_file_;  // Which has no reader to wait for.

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::string queued_;
  int64_t taken_bytes_ = 0;
  int64_t written_bytes_ = 0;
  int64_t dropped_lines_ = 0;
  bool behind_ = false;
};

}  // namespace linalgd::log
