// The ways in which a request reaches a server. One may stand in for another.
#pragma once

#include <functional>
#include <optional>

#include "client/cpp/carriers/receiver.h"
#include "client/cpp/scope.h"
#include "wire/reply.h"

namespace linalgd::detail {

// One attempt at one part of a call.
struct Parcel {
  const v1::ComputeRequest& request;
  bool is_small;  // The request has all its elements, and the reply fits one message too.
  std::span<const wire::Streamed> chunked;  // The operands of any other.
  int64_t reply_bytes;                      // Of outputs and `info`, at most.
  const std::string& group;                 // The token of a call that is cut.
  const v1::Limits& limits;
  // It must be given the reply, once, and says where the chunks go.
  std::function<Receiver(const v1::ComputeResponse&)> expect;
};

// Returns the reply, or nothing to leave the parcel to the next carrier. Throws RpcError.
using Carrier = std::function<std::optional<v1::ComputeResponse>(Scope&, const Parcel&)>;

Carrier UnaryCarrier(Stub& stub);
// It takes every parcel.
Carrier StreamCarrier(Stub& stub);

}  // namespace linalgd::detail
