// Why a call fails as a whole. A bad matrix is not an error: see core/info.h.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/text.h"

namespace linalgd {

enum class Reason : uint8_t {
  kInvalidArgument,
  kUnknownField,
  kIndexOutOfRange,
  kCallTooLarge,
  kTooManyMatrices,
  kTooMuchWork,
  kReplyTooLarge,
  kDeviceOutOfMemory,
  kHostMemoryBusy,
  kDeviceMemoryBusy,
  kTooManyCalls,
  kNoDevice,
  kShuttingDown,
  kWorkersLost,
  kCallFaultsWorkers,
  kInternal,
  kUnauthenticated,
  kNotAnOperator,
  kFaultInjectionDisabled,
  kNoLocalSocket,
  kUnknownDevice,
  kUnknownBuffer,
  kUnknownProgram,
  kResidentMemoryFull,
  kTooManyHandles,
  kHandleExpired,
  kHandleReleased,
  kServerRestarted,
  kWrongReplica,
  kTensorLost,
  kUnknownHandle,
  kDeadlineExceeded,
  kTransferStalled,
  kCancelled,
};

// The values of the trailer `linalgd-reason`, in the order of Reason. They are part of the API.
inline constexpr auto kReasonNames = std::to_array<std::string_view>({
    "INVALID_ARGUMENT",  "UNKNOWN_FIELD",      "INDEX_OUT_OF_RANGE",       "CALL_TOO_LARGE",
    "TOO_MANY_MATRICES", "TOO_MUCH_WORK",      "REPLY_TOO_LARGE",          "DEVICE_OUT_OF_MEMORY",
    "HOST_MEMORY_BUSY",  "DEVICE_MEMORY_BUSY", "TOO_MANY_CALLS",           "NO_DEVICE",
    "SHUTTING_DOWN",     "WORKERS_LOST",       "CALL_FAULTS_WORKERS",      "INTERNAL",
    "UNAUTHENTICATED",   "NOT_AN_OPERATOR",    "FAULT_INJECTION_DISABLED", "NO_LOCAL_SOCKET",
    "UNKNOWN_DEVICE",    "UNKNOWN_BUFFER",     "UNKNOWN_PROGRAM",          "RESIDENT_MEMORY_FULL",
    "TOO_MANY_HANDLES",  "HANDLE_EXPIRED",     "HANDLE_RELEASED",          "SERVER_RESTARTED",
    "WRONG_REPLICA",     "TENSOR_LOST",        "UNKNOWN_HANDLE",           "DEADLINE_EXCEEDED",
    "TRANSFER_STALLED",  "CANCELLED",
});
static_assert(kReasonNames.size() == static_cast<size_t>(Reason::kCancelled) + 1);

inline std::string_view Name(Reason reason) { return kReasonNames.at(static_cast<size_t>(reason)); }

class Error : public std::runtime_error {
 public:
  Error(Reason reason, const std::string& message, std::optional<int> step = std::nullopt)
      : runtime_error(message), reason_(reason), step_(step) {}
  Reason reason() const { return reason_; }
  // The step of a pipeline that is the cause.
  std::optional<int> step() const { return step_; }

 private:
  Reason reason_;
  std::optional<int> step_;
};

template <class... Parts>
[[noreturn]] void Fail(Reason reason, const Parts&... message) {
  throw Error(reason, Cat(message...));
}

template <class... Parts>
[[noreturn]] void Reject(const Parts&... message) {
  Fail(Reason::kInvalidArgument, message...);
}

// Puts `context` before the text of what `body` throws.
template <class Body, class... Parts>
auto Within(Body body, const Parts&... context) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(error.reason(), context..., ": ", error.what());
  }
}

}  // namespace linalgd
