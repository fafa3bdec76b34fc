#include "core/checking.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace linalgd {

Coverage CheckPolicy::Next(const Kind& kind, bool asked) {
  if (asked || options_.mode == Verify::kAll) return Coverage::kAll;
  if (options_.mode == Verify::kOff) return Coverage::kNone;
  const MatrixSpec& a = kind.matrices[0];
  if (IsSpectral(kind.op) && std::max(a.rows, a.cols) > kLargestTrustedOrder) return Coverage::kAll;
  // Steps of the golden ratio spread the sample evenly, and fall in with no caller's rhythm.
  phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
  return phase_ < options_.sample ? Coverage::kSample : Coverage::kUntrusted;
}

}  // namespace linalgd
