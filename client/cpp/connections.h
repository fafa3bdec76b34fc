// A client's channels, and what it knows of the servers behind them.
#pragma once

#include <atomic>
#include <deque>

#include "client/cpp/carriers/carrier.h"
#include "client/cpp/program_cache.h"

namespace linalgd::detail {

class Replica;

// Which of the replicas behind an address a channel reaches.
enum class Reach : uint8_t { kFirst, kAnyOne, kAllHealthy };

// `authority` stands in for the address's.
std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const ClientOptions& options,
                                           Reach reach, const std::string& authority = "");

// A channel with its carriers. Thread-safe.
class Connection {
 public:
  // Without a `local` carrier, it uses the socket only if this channel's replica has that.
  Connection(const std::shared_ptr<grpc::Channel>& channel, const ClientOptions& options,
             const Carrier& local = {});

  Stub& stub() { return stub_; }
  // Offers the parcel to each carrier, the cheapest first.
  v1::ComputeResponse Carry(Scope& scope, const Parcel& parcel);

 private:
  Stub stub_;
  const Carrier local_;
  const Carrier many_;
};

// Channels connect when they are first used. Thread-safe.
class Connections {
 public:
  Connections(const std::string& address, const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  ProgramCache& programs() { return programs_; }
  // Small calls have connections of their own, so that they never wait behind bulk bytes.
  std::shared_ptr<Connection> ForSmallCall();
  Connection& ForBulk() { return bulk_[bulk_turn_++ % bulk_.size()]; }
  // It reaches one replica, healthy or not.
  const std::shared_ptr<grpc::Channel>& first() const { return first_; }

  // The server's, which are asked for once.
  std::shared_ptr<const v1::Limits> Limits(Scope& scope);
  void ForgetLimits() { limits_.store(nullptr); }

  // The replica for new resident tensors: a healthy one, and the same until it is given up.
  std::shared_ptr<Replica> Home(Scope& scope);
  void GiveUpHome(std::shared_ptr<Replica> home) { home_.compare_exchange_strong(home, nullptr); }

 private:
  const std::string address_;
  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> first_;
  std::deque<Connection> small_;
  std::deque<Connection> bulk_;
  std::atomic<size_t> small_turn_ = 0;
  std::atomic<size_t> bulk_turn_ = 0;
  std::atomic<int> small_calls_ = 0;
  ProgramCache programs_;
  std::atomic<std::shared_ptr<const v1::Limits>> limits_;
  std::atomic<std::shared_ptr<Replica>> home_;
};

}  // namespace linalgd::detail
