// The ways to lose a worker, and the faults that can be asked for.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace linalgd {

enum class Fault : uint8_t {
  kIllegalAddress,
  kIllegalInstruction,
  kAssert,
  kDeviceFault,   // Any other error that outlasts a synchronize.
  kHardware,      // The driver blames the card.
  kCrash,         // A signal that a program earns, or an exit that nobody asked for.
  kKilled,        // A signal from outside.
  kUnresponsive,  // No heartbeat.
  kOverrun,       // A piece passed its deadline.
  kProtocol,      // The worker sent nonsense.
  kSelfTest,
  kStartFailed,
  kUnkillable,
};

// The `error` label of logs and metrics, in the order of Fault.
inline constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"illegal_address", "illegal_instruction", "assert", "device_fault", "hardware", "crash",
     "killed", "unresponsive", "overrun", "protocol", "self_test", "start_failed", "unkillable"});
static_assert(kFaultNames.size() == static_cast<size_t>(Fault::kUnkillable) + 1);

inline std::string_view Name(Fault fault) { return kFaultNames.at(static_cast<size_t>(fault)); }

// Whether a call that was running may be the cause.
constexpr bool CallMayCause(Fault fault) {
  return fault == Fault::kIllegalAddress || fault == Fault::kIllegalInstruction ||
         fault == Fault::kAssert || fault == Fault::kDeviceFault || fault == Fault::kCrash ||
         fault == Fault::kOverrun || fault == Fault::kProtocol;
}

// The numbers are those of linalgd.v1.FaultKind.
enum class Injection : uint8_t {
  kNone,
  kIllegalAddress,
  kIllegalInstruction,
  kAssert,
  kCrash,
  kHang,
  kCorrupt,
};

constexpr bool NeedsGpu(Injection injection) {
  return injection != Injection::kNone && injection < Injection::kCrash;
}

}  // namespace linalgd
