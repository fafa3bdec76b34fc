// How a Reason appears in gRPC.
#pragma once

#include <grpcpp/support/status_code_enum.h>

#include <optional>

#include "core/error.h"

namespace linalgd {

constexpr grpc::StatusCode CodeOf(Reason reason) {
  switch (reason) {
    case Reason::kInvalidArgument:
    case Reason::kUnknownField:
    case Reason::kIndexOutOfRange:
      return grpc::INVALID_ARGUMENT;
    case Reason::kCallTooLarge:
    case Reason::kTooManyMatrices:
    case Reason::kTooMuchWork:
    case Reason::kReplyTooLarge:
    case Reason::kDeviceOutOfMemory:
    case Reason::kHostMemoryBusy:
    case Reason::kDeviceMemoryBusy:
    case Reason::kTooManyCalls:
    case Reason::kResidentMemoryFull:
    case Reason::kTooManyHandles:
      return grpc::RESOURCE_EXHAUSTED;
    case Reason::kNoDevice:
    case Reason::kShuttingDown:
    case Reason::kWorkersLost:
      return grpc::UNAVAILABLE;
    case Reason::kCallFaultsWorkers:
    case Reason::kInternal:
      return grpc::INTERNAL;
    case Reason::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Reason::kNotAnOperator:
      return grpc::PERMISSION_DENIED;
    case Reason::kFaultInjectionDisabled:
    case Reason::kNoLocalSocket:
      return grpc::FAILED_PRECONDITION;
    case Reason::kUnknownDevice:
    case Reason::kUnknownBuffer:
    case Reason::kUnknownProgram:
    case Reason::kHandleExpired:
    case Reason::kHandleReleased:
    case Reason::kServerRestarted:
    case Reason::kWrongReplica:
    case Reason::kTensorLost:
    case Reason::kUnknownHandle:
      return grpc::NOT_FOUND;
    case Reason::kDeadlineExceeded:
    case Reason::kTransferStalled:
      return grpc::DEADLINE_EXCEEDED;
    case Reason::kCancelled:
      return grpc::CANCELLED;
  }
  return grpc::INTERNAL;
}

// gRPC's own hint to clients: retry after so many milliseconds, or never if it is negative.
constexpr std::optional<int> RetryPushback(Reason reason) {
  if (reason == Reason::kHostMemoryBusy) return 100;
  if (reason == Reason::kTooManyCalls || reason == Reason::kDeviceMemoryBusy) return 20;
  const grpc::StatusCode code = CodeOf(reason);
  if (code == grpc::RESOURCE_EXHAUSTED || code == grpc::INTERNAL) return -1;
  return std::nullopt;
}

// Whether the server turned the call away, as opposed to failing at it or being left.
constexpr bool IsRefusal(Reason reason) {
  const grpc::StatusCode code = CodeOf(reason);
  return code != grpc::INTERNAL && code != grpc::CANCELLED && reason != Reason::kWorkersLost &&
         reason != Reason::kDeadlineExceeded;
}

}  // namespace linalgd
