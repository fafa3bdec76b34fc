#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/client_callback.h>

#include <deque>
#include <future>
#include <mutex>
#include <unordered_map>

#include "client/cpp/scope.h"

namespace linalgd::detail {

// One ComputeMany RPC. It has no thread of its own: a caller that finds no write under way starts
// one, the calls that come meanwhile share the next, and gRPC's thread hands each answer straight
// to its caller. Thread-safe.
class ManyStream
    : private grpc::ClientBidiReactor<v1::ComputeManyRequest, v1::ComputeManyResponse> {
 public:
  ManyStream(Stub& stub, const std::string& token, int64_t max_message_bytes);
  // Cancels the RPC, and waits for its end.
  ~ManyStream() override;

  // Returns nothing if the stream is retired or ends first, or the call is cancelled or late.
  std::optional<v1::ManyAnswer> Ask(const Scope& scope, v1::ManyCall call);
  // The stream takes no more calls, and closes when those that it has are answered.
  void Retire();
  bool has_ended() const;

 private:
  using Promise = std::promise<std::optional<v1::ManyAnswer>>;

  void Withdraw(uint64_t id);
  // Stops holding calls back, if this one is still unsent. Returns whether it was.
  bool Hurry(uint64_t id);
  bool HoldsCallsBack() const;
  // Starts whatever is due, after it has let go of the lock.
  void Advance(std::unique_lock<std::mutex> lock);
  void FillMessage();

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnWritesDoneDone(bool /*ok*/) override { OnWriteDone(false); }
  void OnDone(const grpc::Status& status) override;

  const size_t max_message_bytes_;
  grpc::ClientContext context_;
  v1::ComputeManyRequest outgoing_;  // It belongs to whoever has set `is_writing_`.
  v1::ComputeManyResponse incoming_;
  std::promise<void> end_;
  const std::future<void> ended_ = end_.get_future();

  std::mutex mutex_;  // Guards all below.
  uint64_t last_id_ = 0;
  std::unordered_map<uint64_t, Promise> unanswered_;
  std::deque<v1::ManyCall> unsent_;
  std::vector<uint64_t> withdrawn_;
  // The first id of each message that no answer has yet shown the server to have read.
  std::deque<uint64_t> unread_;
  bool is_retired_ = false;
  bool is_writing_ = false;
  bool can_write_ = true;
  bool has_hold_ = true;  // Keeps gRPC from ending the RPC while a caller may start a write.
};

}  // namespace linalgd::detail
