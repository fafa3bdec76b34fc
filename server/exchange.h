// One call's way through the server: decode, admit, receive, compute, reply.
#pragma once

#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <memory>
#include <string>
#include <string_view>

#include "linalgd/v1/compute.pb.h"
#include "schedule/engine.h"
#include "server/admission.h"
#include "server/metrics.h"
#include "server/watchdog.h"
#include "wire/reply.h"
#include "wire/request.h"

namespace linalgd {

// What all exchanges share.
struct Facilities {
  const Limits& limits;
  Admission& admission;
  Engine& engine;
  Metrics& metrics;
  Watchdog& watchdog;
};

// The methods block their thread, and throw Error.
class Exchange {
 public:
  using Stream = grpc::ServerReaderWriter<v1::ComputeStreamResponse, grpc::ByteBuffer>;

  Exchange(const Facilities& facilities, grpc::ServerContext& context);

  void Inject(Injection injection, bool once);
  void RunUnary(v1::ComputeRequest message, v1::ComputeResponse& response);
  void RunStream(Stream& stream);

  // "unknown" until a request has named one.
  std::string_view op() const { return op_; }
  const std::string& request_id() const { return call_.request_id; }

 private:
  void Admit(const v1::ComputeRequest& message, wire::Form form);
  void ReceiveChunks(Stream& stream, Transfer& transfer);
  wire::Reply Compute(v1::ComputeResponse& response);
  Outcome Await();
  void SendChunks(Stream& stream, Transfer& transfer, const wire::Payload& payload);
  void CheckReplySize(int64_t bytes) const;
  void ThrowIfGone(const Transfer* transfer = nullptr) const;
  std::array<std::byte*, kMaxOperands> operand_places() const;
  Duration EndStage(Stage stage);

  const Facilities& facilities_;
  grpc::ServerContext& context_;
  std::string_view op_ = "unknown";
  Admission::Seat seat_;
  wire::Request request_;
  Call call_;
  Time stage_start_ = Now();
  Duration admitting_{};
};

}  // namespace linalgd
