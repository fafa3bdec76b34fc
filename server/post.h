#pragma once

#include <absl/functional/any_invocable.h>
#include <grpc/event_engine/event_engine.h>

#include <memory>
#include <utility>

namespace linalgd {

// Runs a short task on gRPC's threads.
inline void Post(absl::AnyInvocable<void()> task) {
  // Never destroyed, since its threads may still run while the process exits.
  static const auto* const kThreads =
      new std::shared_ptr(grpc_event_engine::experimental::GetDefaultEventEngine());
  (*kThreads)->Run(std::move(task));
}

}  // namespace linalgd
