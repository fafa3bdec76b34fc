// What ComputeMany and the local socket write in their messages, and other RPCs leave to gRPC.
#pragma once

#include "client/cpp/scope.h"

namespace linalgd::detail {

// Gives a call its group, and the time that it has left.
template <class Message>
void SetGroupAndTimeout(const Scope& scope, const std::string& group, Message& message) {
  if (!group.empty()) message.set_call_group(group);
  if (scope.deadline() == Clock::time_point::max()) return;
  const std::chrono::duration<double> left = scope.deadline() - Clock::now();
  message.set_timeout_seconds(std::max(left.count(), 1e-6));
}

[[noreturn]] inline void Throw(const v1::LocalError& error) {
  throw RpcError(
      {static_cast<grpc::StatusCode>(error.code()), error.message()}, error.reason(),
      error.has_step() ? std::optional(error.step()) : std::nullopt,
      error.has_retry_pushback_ms() ? std::optional(error.retry_pushback_ms()) : std::nullopt);
}

}  // namespace linalgd::detail
