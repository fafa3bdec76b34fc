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
#include "server/intake.h"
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
  Intake& intake;
};

// Runs `step`, and returns what it throws as an Error.
std::optional<Error> Attempt(const std::function<void()>& step);

// The methods throw Error.
class Exchange {
 public:
  using Stream = grpc::ServerReaderWriter<v1::ComputeStreamResponse, grpc::ByteBuffer>;

  Exchange(const Facilities& facilities, grpc::ServerContextBase& context);
  // For a call that did not come through gRPC, which takes only the steps that do not wait.
  Exchange(const Facilities& facilities, Time deadline);

  void Inject(Injection injection, bool once);

  // The steps, in order. The first two watch the client while it sends a message.
  void ExpectMessage(int64_t most_bytes);
  void EndMessage();
  // `message` must last until it is admitted, by either of the next two.
  void Check(const v1::ComputeRequest& message, wire::Form form);
  // Returns false if that would mean waiting for memory.
  bool TryAdmit();
  void Admit();
  // `answer` must keep the exchange alive. It may run on any thread, and before this returns. The
  // id is 0 if no worker is needed.
  CallId Submit(std::function<void(const Outcome&)> answer);
  void Reply(const Outcome& outcome, v1::ComputeResponse& response);

  // All the steps, blocking the thread.
  void RunUnary(const v1::ComputeRequest& message, v1::ComputeResponse& response);
  void RunStream(Stream& stream);

  // Lets go of the seat, the memory and the watch. It must come before the RPC is destroyed.
  void End();

  // Counts the call, and logs its failure.
  void Record(const std::optional<Error>& error) const;

  Admission::Seat seat() const { return seat_; }
  Time deadline() const { return call_.deadline; }
  // For an RPC that was cancelled.
  Error WhyGone() const;
  const std::string& request_id() const { return call_.request_id; }

 private:
  // The synchronous API has no notice of a cancellation, so a waiting stream looks this often.
  static constexpr Duration kCancellationPoll = std::chrono::milliseconds(20);

  // exchange.cc
  void Settle(std::vector<Placement> places);
  CallId Launch(std::function<void(Outcome)> finish);
  bool has_small_reply() const;
  wire::Reply Describe(const Outcome& outcome, v1::ComputeResponse& response);
  // The last step that may fail before the reply leaves, so that a failed call keeps nothing.
  void Keep(const wire::Reply& reply);
  void CheckReplySize(int64_t bytes) const;
  void ThrowIfGone() const;
  Transfer& transfer();
  std::vector<std::byte*> addresses() const;
  Duration EndStage(Stage stage);

  // blocking.cc
  void ReceiveChunks(Stream& stream);
  Outcome Await();
  void SendReply(Stream& stream, const Outcome& outcome);
  void SendChunks(Stream& stream, const wire::Payload& payload);

  const Facilities& facilities_;
  grpc::ServerContextBase* context_ = nullptr;
  std::string_view op_ = "unknown";  // Until a request has named one.
  Admission::Seat seat_;
  std::optional<Transfer> transfer_;
  wire::Request request_;
  std::vector<Placement> places_;  // For each of its values.
  std::shared_ptr<Residents::Promise> promise_;
  Call call_;  // Without its steps.
  const Time start_ = Now();
  Time stage_start_ = start_;
  Duration admitting_{};
  Duration receiving_{};
};

}  // namespace linalgd
