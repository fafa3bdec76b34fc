// ComputeMany. proto/linalgd/v1/many.proto has the protocol.
#pragma once

#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/server_callback.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "server/rpc/many_call.h"
#include "server/rpc/watchdog.h"

namespace linalgd {

// Answers that end while a message is being written leave together in the next.
class ManyStream final
    : public grpc::ServerBidiReactor<grpc::ByteBuffer, google::protobuf::MessageLite>,
      public std::enable_shared_from_this<ManyStream> {
 public:
  // Checks the caller's credentials as they are now, or throws Error.
  using Identify = std::function<TenantPtr()>;
  // Turns the end of the stream into its status.
  using Refuse = std::function<grpc::Status(const Error&)>;

  ManyStream(const Services& services, grpc::ServerContextBase& context, Identify identify,
             Refuse refuse);

  // With a `refusal` it ends at once. The stream then owns itself until it is done.
  void Start(Watchdog& watchdog, const TenantPtr& tenant, const std::optional<Error>& refusal);
  // Ends overdue calls. With `close`, it asks the client to move on. Call it often.
  void Tend(Time now, bool close);

  Time opened() const { return opened_; }

 private:
  struct Letter {
    v1::ComputeManyResponse message;
    int64_t bytes = 0;
    std::vector<Admission::Seat> seats;
  };
  using Calls = std::vector<std::shared_ptr<CallAmongMany>>;
  using Lock = std::unique_lock<std::mutex>;

  void OnReadDone(bool came) override;
  void TakeMessage();
  void Answer(v1::ManyAnswer answer, Admission::Seat seat);
  void OnWriteDone(bool left) override;
  void OnCancel() override;
  void OnDone() override;
  // Starts whatever is due: a read, a write or the end.
  void Advance(Lock lock);

  const Services& services_;
  grpc::ServerContextBase& context_;
  const Identify identify_;
  const Refuse refuse_;
  const Time opened_ = Now();
  const Time deadline_;
  std::shared_ptr<ManyStream> self_;
  grpc::ByteBuffer incoming_;

  std::mutex mutex_;  // Guards all below.
  std::optional<Transfer> transfer_;
  std::unordered_map<uint64_t, std::shared_ptr<CallAmongMany>> calls_;
  std::deque<Letter> outbox_;
  std::optional<Letter> writing_;
  int unsent_answers_ = 0;
  std::optional<Time> closing_since_;
  std::optional<Error> error_;  // What ended the reading early.
  bool reading_ = false;
  bool taking_ = false;  // The calls of a message are being started.
  bool takes_calls_ = true;
  bool gone_ = false;
  bool finished_ = false;
};

// All open streams. Thread-safe.
class ManyStreams {
 public:
  ManyStreams(const Limits& limits, Duration connection_age);

  // Throws Error if there are too many.
  void Add(const std::shared_ptr<ManyStream>& stream);
  // Call it often.
  void Tend(bool draining) { TendAt(Now(), draining); }
  // Ends each as soon as its answers have left.
  void Stop();

 private:
  void TendAt(Time now, bool draining);

  const size_t most_;
  const Duration life_;
  std::mutex mutex_;  // Guards the next.
  std::vector<std::weak_ptr<ManyStream>> streams_;
};

}  // namespace linalgd
