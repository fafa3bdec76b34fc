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
class UnaryCall : public grpc::ServerUnaryReactor, public std::enable_shared_from_this<UnaryCall> {
 public:
  // Turns the end of the call into its status.
  using Conclude = std::function<grpc::Status(const Exchange&, const std::optional<Error>&)>;

  UnaryCall(const Facilities& facilities, grpc::ServerContextBase& context,
            v1::ComputeResponse& response, Conclude conclude)
      : engine_(facilities.engine),
        exchange_(facilities, context),
        response_(response),
        conclude_(std::move(conclude)) {}

  // `read` authenticates and parses, or throws Error. The call then owns itself until it is done.
  void Start(const std::function<v1::ComputeRequest()>& read);

 private:
  void Submit();
  void Answer(const Outcome& outcome);
  // Ends the call if `step` throws, and returns whether it goes on.
  bool Try(const std::function<void()>& step);
  void OnCancel() override;
  void OnDone() override;

  Engine& engine_;
  Exchange exchange_;
  v1::ComputeRequest request_;
  v1::ComputeResponse& response_;
  Conclude conclude_;
  std::shared_ptr<UnaryCall> self_;
  std::atomic<CallId> id_ = 0;
  std::atomic<bool> cancelled_ = false;
};

// Runs a short task on gRPC's threads.
void Post(std::function<void()> task);

}  // namespace linalgd
