// One ComputeStream RPC.
#pragma once

#include <functional>
#include <span>

#include "client/cpp/connections.h"
#include "client/cpp/receiver.h"
#include "wire/reply.h"

namespace linalgd::detail {

struct Outgoing {
  const v1::ComputeRequest& header;
  std::span<const wire::Streamed> operands;
  int64_t max_message_bytes;
};

// `expect` is given the reply's header, and says where its tensors go.
grpc::Status ExchangeStream(Stub& stub, const Scope& scope, grpc::ClientContext& context,
                            const Outgoing& request,
                            const std::function<Receiver(const v1::ComputeResponse&)>& expect);

// Throws RpcError.
[[noreturn]] void RefuseReply();

}  // namespace linalgd::detail
