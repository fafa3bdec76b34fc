#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"

namespace linalgd::cli {

// Shows on standard error how far a call's bytes are: on a terminal in one line that is rewritten,
// and elsewhere in a line for each change. Unless `wanted` says, it shows only on a terminal, and
// only once the call has taken a second.
class Progress {
 public:
  Progress(std::string label, int64_t total_bytes, std::optional<bool> wanted);
  Progress(const Progress&) = delete;
  ~Progress();

  // Thread-safe.
  void Add(int64_t bytes) { bytes_ += bytes; }
  void Update();
  void Finish() { Show(100); }

 private:
  void Show(int percent);

  const std::string label_;
  const int64_t total_bytes_;
  const bool terminal_;
  const Time start_ = Now();
  Time from_ = Time::max();
  std::atomic<int64_t> bytes_ = 0;
  int shown_ = -1;
};

}  // namespace linalgd::cli
