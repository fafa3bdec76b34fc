// One call's way through the server: decode, admit, receive, compute, reply. It knows its tenant,
// and nothing of what carries it.
#pragma once

#include <atomic>
#include <limits>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "linalgd/v1/compute.pb.h"
#include "schedule/engine.h"
#include "schedule/mover.h"
#include "server/call/admission.h"
#include "server/call/programs.h"
#include "server/observe/metrics.h"
#include "server/observe/refusals.h"
#include "wire/receive.h"
#include "wire/reply.h"
#include "wire/request.h"

namespace linalgd {

// A client that gives up at its deadline may do so this long before our clock gets there.
inline constexpr Duration kDeadlineSlack = std::chrono::milliseconds(40);

// What all exchanges share.
struct Services {
  const Limits& limits;
  Admission& admission;
  Programs& programs;
  Engine& engine;
  Mover& mover;
  Metrics& metrics;
  Refusals& refusals;
  Verify verify;
};

// Who calls, and on what terms. An id that is too long or has odd characters counts as absent.
struct Caller {
  TenantPtr tenant;
  Time deadline = Time::max();
  std::string_view request_id;
  std::string_view group;
  // From a carrier that takes less than --max-message-size: the most for outputs and `info`.
  std::optional<int64_t> most_reply_bytes;
};

// Runs `step`, and returns what it throws as an Error.
std::optional<Error> Attempt(const std::function<void()>& step);

// The methods throw Error.
class Exchange {
 public:
  static constexpr size_t kAll = std::numeric_limits<size_t>::max();

  Exchange(const Services& services, const Caller& caller);

  void Inject(Injection injection, bool once, uint64_t seed);

  // The steps, in order. The first comes before a long message is parsed.
  void ExpectSteps(int steps) { decoding_ = services_.admission.TakeRoomToDecode(steps); }
  // This only labels the call's metrics, which Check() does too.
  void Label(const v1::ComputeRequest& message);
  // `message` must last until it is admitted, by either of the next two.
  void Check(const v1::ComputeRequest& message, wire::Form form);
  // Returns false if that would mean waiting for memory.
  bool TryAdmit();
  // After that, puts the call in line, where its carrier holds `held_bytes` for it. `resume` must
  // keep the exchange alive, and runs on another thread with a step that ends the admission or
  // throws why not.
  void Wait(int64_t held_bytes, std::function<void(const std::function<void()>&)> resume);
  // For the operands that come in chunks. It must not outlive the exchange.
  std::unique_ptr<wire::ChunkReceiver> MakeReceiver() const {
    return std::make_unique<wire::ChunkReceiver>(request_, addresses());
  }
  // `answer` must keep the exchange alive. It may run on any thread, and before this returns. Only
  // the first `supplied` computations run until Supply() lets more.
  void Submit(std::function<void(const Outcome&)> answer, size_t supplied = kAll);
  void Supply(size_t supplied);
  // After a stream's chunks.
  void EndReceiving() { receiving_ = EndStage(Stage::kReceive); }
  // Returns its size. The call holds its seat and its memory until End().
  int64_t Reply(const Outcome& outcome, v1::ComputeResponse& response);

  // A stream's reply, in place of Reply(). The tensors that this returns must follow the header.
  std::list<wire::Streamed> BeginReply(const Outcome& outcome, v1::ComputeResponse& header);
  void EndReply() { EndStage(Stage::kReply); }
  // For one that the client did not take: releases what the call kept.
  void AbandonReply();

  // Ends the wait of a call that is in line, or has one that was submitted answered with `error`.
  // Thread-safe.
  void Cancel(const Error& error) const;

  // Lets go of the seat and the memory.
  void End();

  // Counts the call, and logs its failure.
  void Record(const std::optional<Error>& error) const;

  Admission::Seat seat() const { return seat_; }
  // Of the operands that follow the first message.
  int64_t chunked_bytes() const;
  // Of those that admission copies from a shared buffer.
  int64_t copied_bytes() const { return BytesOf(copies_in_); }
  Time deadline() const { return call_.deadline; }
  const TenantPtr& tenant() const { return tenant_; }
  // For a call that its carrier has lost.
  Error WhyGone() const;
  const std::string& request_id() const { return call_.request_id; }

 private:
  void Decode(const v1::ComputeRequest& message);
  int64_t BytesOf(const std::vector<Copy>& copies) const;
  int64_t info_bytes() const;
  const wire::Program& program() const { return *request_.program; }
  void Settle(const Reservation& reservation);
  Error ExplainWait(Shortage shortage) const;
  size_t CountUnsupplied(size_t supplied);
  // Puts a better error in place of what followed from a GPU's memory, and asks for more of that.
  void Reconsider(Outcome& outcome) const;
  bool has_small_reply() const;
  wire::Reply Describe(const Outcome& outcome, v1::ComputeResponse& response);
  // The last step that may fail before the reply leaves, so that a failed call keeps nothing.
  void Keep(const wire::Reply& reply);
  void CheckReplySize(int64_t bytes, bool framed = true) const;
  // Where messages read and write a value.
  const Placement& OnHost(size_t value) const {
    return staging_.HasTwin(value) ? staging_.TwinOf(value) : places_[value];
  }
  std::vector<std::byte*> addresses() const;
  Duration EndStage(Stage stage);

  const Services& services_;
  const TenantPtr tenant_;
  std::string_view op_ = "unknown";  // Until a request has named one.
  const std::optional<int64_t> most_reply_bytes_;
  Admission::Seat decoding_;
  Admission::Seat seat_;
  wire::Form form_ = wire::Form::kOneMessage;
  wire::Request request_;
  std::string digest_;  // Of its program, if the caller wants that remembered.
  Staging staging_;
  Footprint footprint_;
  std::vector<Placement> places_;  // For each of its values.
  std::vector<Copy> copies_in_;
  std::vector<Copy> copies_out_;
  RegionPtr heap_;
  std::shared_ptr<Residents::Promise> promise_;
  Call call_;                                // Without its steps.
  size_t supplied_ = 0;                      // Of its computations.
  size_t own_steps_ = 0;                     // Those of them that need a worker.
  std::atomic<Line::Id> place_in_line_ = 0;  // 0 unless it has waited.
  std::atomic<CallId> id_ = 0;               // 0 unless the engine has had the call.
  const Time start_ = Now();
  Time stage_start_ = start_;
  Duration admitting_{};
  Duration receiving_{};
};

}  // namespace linalgd
