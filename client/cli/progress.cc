#include "client/cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "base/text.h"

namespace linalgd::cli {

Progress::Progress(std::string label, int64_t total_bytes, std::optional<bool> wanted)
    : label_(std::move(label)), total_bytes_(total_bytes), terminal_(isatty(STDERR_FILENO) == 1) {
  if (wanted.value_or(terminal_)) from_ = start_ + std::chrono::seconds(wanted ? 0 : 1);
}

Progress::~Progress() {
  if (terminal_ && shown_ >= 0) std::cerr << '\n';
}

void Progress::Update() {
  // A retry, or an operand that goes with every part, moves more than the total.
  Show(std::min<int64_t>(100 * bytes_ / std::max<int64_t>(total_bytes_, 1), 99));
}

void Progress::Show(int percent) {
  if (Now() < from_ || (std::exchange(shown_, percent) == percent && !terminal_)) return;
  std::cerr << Cat(terminal_ ? "\r" : "", label_, ": ", percent, "% of ", FormatBytes(total_bytes_),
                   " sent and received, ", static_cast<int>(ToSeconds(Now() - start_)), " s",
                   terminal_ ? "" : "\n");
}

}  // namespace linalgd::cli
