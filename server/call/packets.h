// What the carriers share whose calls and answers are messages, and have no RPC each.
#pragma once

#include <algorithm>

#include "base/clock.h"
#include "linalgd/v1/local.pb.h"
#include "server/call/statuses.h"

namespace linalgd {

template <class Message>
Time DeadlineIn(const Message& call) {
  constexpr double kLongestTimeoutSeconds = 1e8;
  const bool timed = call.has_timeout_seconds() && call.timeout_seconds() < kLongestTimeoutSeconds;
  return timed ? Now() + FromSeconds(std::max(call.timeout_seconds(), 0.0)) : Time::max();
}

inline void WriteError(const Error& error, v1::LocalError& message) {
  message.set_code(CodeOf(error.reason()));
  message.set_reason(Name(error.reason()));
  message.set_message(error.what());
  if (const auto pushback = RetryPushback(error.reason())) message.set_retry_pushback_ms(*pushback);
  if (const auto step = error.step()) message.set_step(*step);
}

}  // namespace linalgd
