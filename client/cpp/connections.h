// A client's channels, and the retries on them.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>

#include "grpc/health/v1/health.grpc.pb.h"
#include "linalgd/client.h"
#include "linalgd/v1/service.grpc.pb.h"

namespace linalgd::detail {

using Clock = std::chrono::system_clock;  // The one that gRPC's deadlines take.
using Stub = v1::LinearAlgebraService::Stub;
using Rpc = std::function<grpc::Status(grpc::ClientContext&)>;

class Replica;

struct Routing {
  bool balanced = false;  // Over the healthy replicas, not to the first.
  std::string authority;  // In place of the address's.
};

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const ClientOptions& options,
                                           const Routing& routing);
void Authorize(grpc::ClientContext& context, const std::string& token);

// What the RPCs of one call share: a deadline, being cancelled, and a watcher. Thread-safe.
class Scope {
 public:
  explicit Scope(Clock::time_point deadline, std::function<void(int64_t)> on_transfer = {})
      : deadline_(deadline), on_transfer_(std::move(on_transfer)) {}

  Clock::time_point deadline() const { return deadline_; }
  void Transferred(size_t bytes) const {
    if (on_transfer_) on_transfer_(static_cast<int64_t>(bytes));
  }
  void Cancel();
  grpc::Status Within(grpc::ClientContext& context, const Rpc& rpc);
  // Returns false if the call is cancelled first.
  bool Sleep(Clock::duration time);

 private:
  const Clock::time_point deadline_;
  const std::function<void(int64_t)> on_transfer_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::list<grpc::ClientContext*> contexts_;
  bool cancelled_ = false;
};

// Channels connect when they are first used. Thread-safe.
class Connections {
 public:
  Connections(const std::string& address, const ClientOptions& options);

  // Small calls have connections of their own, so that they never wait behind bulk bytes.
  std::shared_ptr<Stub> ForSmallCall();
  Stub& ForBulk() { return bulk_[turn_++ % bulk_.size()]; }
  int64_t bulk_count() const { return std::ssize(bulk_); }
  // These two reach one replica, healthy or not.
  Stub& first() { return first_; }
  grpc::health::v1::Health::Stub& health() { return health_; }

  Clock::time_point DeadlineFor(std::optional<std::chrono::milliseconds> timeout) const;
  // Throws RpcError.
  void Send(Scope& scope, const Rpc& rpc, bool retry) const;

  // The server's, which are asked for once.
  v1::Limits Limits(Scope& scope);
  void ForgetLimits();

  // The replica for new resident tensors: a healthy one, and the same until it is given up.
  std::shared_ptr<Replica> Home(Scope& scope);
  void GiveUpHome(const std::shared_ptr<Replica>& home);

 private:
  const std::string address_;
  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> first_channel_;
  Stub first_;
  grpc::health::v1::Health::Stub health_;
  std::deque<Stub> small_;
  std::deque<Stub> bulk_;
  std::atomic<size_t> turn_ = 0;
  std::atomic<int> small_calls_ = 0;

  std::mutex mutex_;  // Guards these two.
  std::optional<v1::Limits> limits_;
  std::shared_ptr<Replica> home_;
};

}  // namespace linalgd::detail
