// What an RPC says of itself.
#pragma once

#include <grpcpp/server_context.h>

#include <chrono>
#include <string_view>

#include "base/clock.h"

namespace linalgd {

// Empty if it is absent.
inline std::string_view HeaderOf(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

inline Time DeadlineOf(const grpc::ServerContextBase& context) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left > std::chrono::days(365) ? Time::max() : Now() + left;
}

}  // namespace linalgd
