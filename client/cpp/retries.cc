#include "client/cpp/retries.h"

#include <algorithm>
#include <random>

namespace linalgd::detail {
namespace {

bool GrpcSays(const RpcError& error, std::string_view text) {
  return error.reason().empty() && error.details().find(text) != std::string::npos;
}

bool MayPass(const RpcError& error) {
  if (const auto pushback = error.pushback_ms()) return *pushback >= 0;
  const grpc::StatusCode code = error.code();
  if (!error.reason().empty() || code == grpc::UNAVAILABLE) return code == grpc::UNAVAILABLE;
  // gRPC's memory quota passes, but its limit on a message's size does not.
  if (code == grpc::RESOURCE_EXHAUSTED) return !IsOversizedMessage(error);
  // What gRPC reports, depending on the moment, when a server goes away.
  return code == grpc::CANCELLED || code == grpc::INTERNAL || code == grpc::UNKNOWN;
}

}  // namespace

bool IsOversizedMessage(const RpcError& error) { return GrpcSays(error, "larger than max"); }

bool IsTurnedAway(const RpcError& error) {
  return GrpcSays(error, "Socket closed") || GrpcSays(error, "reset by peer") ||
         GrpcSays(error, "health check call failed");
}

std::optional<std::chrono::milliseconds> Retries::WaitAfter(const RpcError& error,
                                                            Clock::time_point now) {
  if (!MayPass(error)) return std::nullopt;
  const bool busy = error.code() == grpc::RESOURCE_EXHAUSTED || (was_busy_ && IsTurnedAway(error));
  if (std::exchange(was_busy_, busy) != busy || !since_) since_ = now;
  const auto patience = busy ? options_.busy_patience : options_.patience;
  // Jitter keeps callers that failed together from coming back together.
  const auto wait = std::chrono::milliseconds(error.pushback_ms().value_or(0)) +
                    (backoff_ * (50 + (std::random_device()() % 50)) / 100);
  backoff_ = std::min(2 * backoff_, std::chrono::milliseconds(1000));
  if (now + wait >= std::min(deadline_, *since_ + patience)) return std::nullopt;
  return wait;
}

}  // namespace linalgd::detail
