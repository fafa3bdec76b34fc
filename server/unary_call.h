#pragma once

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "server/exchange.h"

namespace linalgd {

// A Compute call on gRPC's callback API. It has no thread of its own unless it must wait for
// memory, since for a small call each hand-off between threads costs more than the computing.
// It is served as a stream, which is the same on the wire, because gRPC reads a unary message
// before the handler learns of the call.
class UnaryCall : public grpc::ServerBidiReactor<grpc::ByteBuffer, v1::ComputeResponse>,
                  public Intake::Reader,
                  public std::enable_shared_from_this<UnaryCall> {
 public:
  // Turns the end of the call into its status.
  using Conclude = std::function<grpc::Status(const Exchange&, const std::optional<Error>&)>;

  UnaryCall(const Facilities& facilities, grpc::ServerContextBase& context, Conclude conclude)
      : facilities_(facilities), exchange_(facilities, context), conclude_(std::move(conclude)) {}

  // `authenticate` may throw Error. The call then owns itself until it is done.
  void Start(const std::function<void()>& authenticate);

 private:
  void TurnAway(const Error& error) override;
  void OnReadDone(bool came) override;
  void Admit(bool came);
  void Submit();
  void Answer(const Outcome& outcome);
  // Ends the call if `step` throws, and returns whether it goes on.
  bool Try(const std::function<void()>& step);
  void OnCancel() override;
  void OnDone() override;

  const Facilities& facilities_;
  Exchange exchange_;
  grpc::ByteBuffer bytes_;
  v1::ComputeRequest request_;
  v1::ComputeResponse response_;
  Conclude conclude_;
  std::shared_ptr<UnaryCall> self_;
  std::atomic<CallId> id_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace linalgd
