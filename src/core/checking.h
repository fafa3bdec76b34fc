// Which answers are checked. docs/faults.md says what a check catches.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/problem.h"

namespace linalgd {

// The values of --verify.
enum class Verify : uint8_t { kStandard, kAll, kOff };
inline constexpr auto kVerifyNames = std::to_array<std::string_view>({"standard", "all", "off"});

// Above this order, `standard` trusts no eigensolver and no SVD.
inline constexpr int64_t kLargestTrustedOrder = 32;

// How much of one job is checked. Each includes the one before it.
enum class Coverage : uint8_t {
  kNone,
  kUntrusted,  // All of it, if an eigensolver or an SVD that is not trusted had a part in it.
  kSample,     // As many matrices as can be checked by reading each tensor about once.
  kAll,
};

struct Checking {
  Coverage coverage = Coverage::kNone;
  uint64_t seed = 0;  // Chooses the probes, and what an injected corruption spoils.
};

// What is at fault when an answer misses its check.
enum class Blame : uint8_t { kMethod, kDevice };
// The `cause` label of logs and metrics, in the order of Blame.
inline constexpr auto kBlameNames = std::to_array<std::string_view>({"method", "device"});

struct VerifyOptions {
  Verify mode = Verify::kStandard;
  double sample = 0.01;  // The share of jobs that `standard` checks without a reason of their own.
};

// Chooses for one job after another.
class CheckPolicy {
 public:
  explicit CheckPolicy(const VerifyOptions& options) : options_(options) {}

  // `asked` says that a caller in the job wants every matrix checked.
  Coverage Next(const Kind& kind, bool asked);

 private:
  VerifyOptions options_;
  double phase_ = 0;
};

}  // namespace linalgd
