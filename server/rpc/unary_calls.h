// The RPCs whose request and reply are one message each.
#pragma once

#include "linalgd/v1/admin.pb.h"
#include "server/rpc/parse.h"
#include "server/rpc/rpc_call.h"

namespace linalgd {

template <class Request, class Response>
class UnaryCall : public RpcCall {
 public:
  using RpcCall::RpcCall;

 private:
  // About what gRPC itself keeps for a call.
  static constexpr int64_t kLargestUnwatchedReply = int64_t{8} << 10;
  static constexpr int kMostUnwatchedSteps = 32;

  // The call to compute, which is the request or lies in it. May throw Error.
  virtual const v1::ComputeRequest& Unwrap(Request& request) = 0;
  virtual v1::ComputeResponse& ReplyIn(Response& response) const = 0;

  void Check(grpc::ByteBuffer& bytes) final {
    request_ = Parse<Request>(bytes, std::bind_front(&Exchange::ExpectSteps, &exchange()));
    exchange().Check(Unwrap(request_), wire::Form::kOneMessage);
  }
  void OnAdmitted() final {
    request_ = {};  // Its bytes count against gRPC's memory.
    Submit();
  }
  void Answer(const Outcome& outcome) final {
    const int64_t bytes = exchange().Reply(outcome, ReplyIn(response_));
    // Until a large reply has left, the call keeps its share of the limits, and is watched.
    if (bytes > kLargestUnwatchedReply || ReplyIn(response_).steps_size() > kMostUnwatchedSteps) {
      ExpectBytes(bytes);
    } else {
      End();
    }
    StartWriteAndFinish(&response_, {}, Succeed());
  }
  void DropReply() final { response_ = {}; }

  Request request_;
  Response response_;
};

class ComputeCall final : public UnaryCall<v1::ComputeRequest, v1::ComputeResponse> {
 public:
  using UnaryCall::UnaryCall;

 private:
  const v1::ComputeRequest& Unwrap(v1::ComputeRequest& request) override { return request; }
  v1::ComputeResponse& ReplyIn(v1::ComputeResponse& response) const override { return response; }
};

class InjectFaultCall final : public UnaryCall<v1::InjectFaultRequest, v1::InjectFaultResponse> {
 public:
  using UnaryCall::UnaryCall;

 private:
  const v1::ComputeRequest& Unwrap(v1::InjectFaultRequest& request) override;
  v1::ComputeResponse& ReplyIn(v1::InjectFaultResponse& response) const override {
    return *response.mutable_reply();
  }
};

}  // namespace linalgd
