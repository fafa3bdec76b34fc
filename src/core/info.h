// The verdict on one matrix: 0 is good, and a positive `info` means what it does in LAPACK.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace linalgd {

inline constexpr int32_t kInfoNotFinite = -1;
inline constexpr int32_t kInfoInvalidPivots = -2;
inline constexpr int32_t kInfoOverflow = -3;

// The numbers are those of linalgd.v1.FailureCause.
enum class Cause : uint8_t {
  kNone,
  kSingular,
  kNotPositiveDefinite,
  kNoConvergence,
  kNotFinite,
  kInvalidPivots,
  kOverflow,
};

// The `outcome` label of a matrix, in the order of Cause.
inline constexpr auto kCauseNames =
    std::to_array<std::string_view>({"ok", "singular", "not_positive_definite", "no_convergence",
                                     "not_finite", "invalid_pivots", "overflow"});

}  // namespace linalgd
