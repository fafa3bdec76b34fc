// The RPCs whose request and reply are one message each.
#pragma once

#include "linalgd/v1/admin.pb.h"
#include "server/rpc_call.h"

namespace linalgd {

class ComputeCall final : public RpcCall {
 public:
  using RpcCall::RpcCall;

 private:
  void Check(grpc::ByteBuffer& bytes) override;
  void OnAdmitted() override;
  void Answer(const Outcome& outcome) override;
  void DropReply() override { response_ = {}; }

  v1::ComputeRequest request_;
  v1::ComputeResponse response_;
};

class InjectFaultCall final : public RpcCall {
 public:
  using RpcCall::RpcCall;

 private:
  void Check(grpc::ByteBuffer& bytes) override;
  void OnAdmitted() override;
  void Answer(const Outcome& outcome) override;
  void DropReply() override { response_ = {}; }

  v1::InjectFaultRequest request_;
  v1::InjectFaultResponse response_;
};

}  // namespace linalgd
