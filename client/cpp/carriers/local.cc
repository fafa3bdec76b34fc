#include "client/cpp/carriers/local.h"

#include <mutex>

#include "base/clock.h"
#include "client/cpp/carriers/in_band.h"
#include "client/cpp/carriers/packet_socket.h"

namespace linalgd::detail {
namespace {

// Each new channel reaches some replica at random. This many miss one of 8 once in 5,000 times.
constexpr int kSearches = 64;
// A server honours a ticket for at least 30 seconds.
constexpr auto kTicketAge = std::chrono::seconds(15);
// How soon after a mishap the client asks for another.
constexpr auto kTicketPause = std::chrono::seconds(1);
constexpr auto kProbeTime = std::chrono::seconds(10);
// The server leaves the other half of a packet for what is neither an output nor `info`.
constexpr int64_t kMostReplyBytes = (kLargestAnswerPacket / 2) - 8;

class LocalCalls {
 public:
  LocalCalls(const ClientOptions& options, std::function<std::shared_ptr<grpc::Channel>()> dial,
             std::shared_ptr<grpc::Channel> channel)
      : path_(options.local_socket),
        token_(options.token),
        dial_(std::move(dial)),
        channel_(std::move(channel)),
        must_find_(dial_ != nullptr) {}

  std::optional<v1::ComputeResponse> Carry(Scope& scope, const Parcel& parcel) {
    if (path_.empty() || !parcel.is_small || scope.token() != token_ ||
        parcel.reply_bytes > kMostReplyBytes) {
      return std::nullopt;
    }
    v1::LocalComputeRequest request;
    request.set_ticket(Ticket(scope));
    if (request.ticket().empty()) return std::nullopt;
    *request.mutable_call() = parcel.request;
    SetGroupAndTimeout(scope, parcel.group, request);
    if (request.ByteSizeLong() > kLargestRequestPacket) return std::nullopt;

    v1::LocalComputeResponse answer = Ask(scope, request.SerializeAsString());
    if (answer.has_reply()) {
      parcel.expect(answer.reply()).Finish();
      return std::move(*answer.mutable_reply());
    }
    if (answer.has_error() && answer.error().code() != grpc::UNAVAILABLE) Throw(answer.error());
    scope.Check();
    // The server may be a new one, which wants its own ticket. If it is out of service, gRPC
    // carries the calls meanwhile, and may reach another replica.
    const std::scoped_lock lock(mutex_);
    renew_at_ = std::min(renew_at_, Now() + kTicketPause);
    if (answer.has_error()) ticket_.clear();
    return std::nullopt;
  }

 private:
  // The answer has no outcome if none came.
  v1::LocalComputeResponse Ask(const Scope& scope, const std::string& packet) try {
    std::unique_lock lock(mutex_);
    std::unique_ptr<PacketSocket> socket;
    if (!idle_.empty()) {
      socket = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    if (!socket) socket = std::make_unique<PacketSocket>(path_);
    const auto bytes = socket->Ask(scope, packet, scope.deadline());
    v1::LocalComputeResponse answer;
    const bool is_answered = bytes && answer.ParseFromString(*bytes);
    if (scope.cancellation().stop_requested()) return {};
    lock.lock();
    if (is_answered) {
      idle_.push_back(std::move(socket));
      return answer;
    }
    // The others have been idle for longer, so the server has probably closed them too.
    if (Clock::now() < scope.deadline()) idle_.clear();
    return {};
  } catch (const std::system_error&) {
    return {};
  }

  // Empty while calls should go through gRPC. No caller waits for another's renewal.
  std::string Ticket(const Scope& scope) {
    std::unique_lock lock(mutex_);
    if (Now() < renew_at_) return ticket_;
    const std::unique_lock renewing(renewal_mutex_, std::try_to_lock);
    if (!renewing) return ticket_;
    lock.unlock();
    std::string ticket;
    Time renew_at = Now() + kTicketAge;
    try {
      ticket = Renew(scope);
      must_find_ = false;
    } catch (const RpcError&) {
      if (must_find_) throw;
      renew_at = Now() + kTicketPause;
    }
    lock.lock();
    renew_at_ = renew_at;
    return ticket_ = ticket;
  }

  std::string Renew(const Scope& scope) {
    std::string cause;
    for (int search = 0; search < (dial_ ? kSearches : 1); ++search) {
      if (!channel_ || search > 0) channel_ = dial_();
      try {
        Stub stub(channel_);
        const v1::GetLocalTicketResponse given = scope.Ask(stub, &Stub::GetLocalTicket);
        if (SocketKnows(scope, given.ticket())) return given.takes_any_call() ? given.ticket() : "";
        cause = "it does not take the tickets of the server at this client's address";
      } catch (const RpcError& error) {
        if (error.reason() != "NO_LOCAL_SOCKET") throw;
        cause = "the server runs without --local-socket";
      } catch (const std::system_error& error) {
        cause = error.what();
        break;
      }
    }
    scope.Check();
    throw RpcError({grpc::FAILED_PRECONDITION, "cannot use `local_socket` " + path_ + ": " + cause},
                   "NO_LOCAL_SOCKET");
  }

  // The socket misses a buffer only after it has accepted the ticket.
  bool SocketKnows(const Scope& scope, const std::string& ticket) const {
    PacketSocket socket(path_);
    const auto bytes =
        socket.Ask(scope, ticket, std::min(scope.deadline(), Clock::now() + kProbeTime));
    v1::ShareBufferResponse answer;
    if (!bytes || !answer.ParseFromString(*bytes))
      throw std::system_error(EPROTO, std::generic_category(), "no server answers there");
    return answer.code() == grpc::INVALID_ARGUMENT;
  }

  const std::string path_;
  const std::string token_;
  const std::function<std::shared_ptr<grpc::Channel>()> dial_;

  std::mutex renewal_mutex_;  // Guards these two.
  std::shared_ptr<grpc::Channel> channel_;
  bool must_find_;

  std::mutex mutex_;  // Guards all below.
  std::string ticket_;
  Time renew_at_;
  std::vector<std::unique_ptr<PacketSocket>> idle_;
};

}  // namespace

Carrier LocalCarrier(const ClientOptions& options,
                     std::function<std::shared_ptr<grpc::Channel>()> dial) {
  return std::bind_front(&LocalCalls::Carry,
                         std::make_shared<LocalCalls>(options, std::move(dial), nullptr));
}

Carrier LocalCarrier(const ClientOptions& options, std::shared_ptr<grpc::Channel> channel) {
  return std::bind_front(&LocalCalls::Carry,
                         std::make_shared<LocalCalls>(options, nullptr, std::move(channel)));
}

}  // namespace linalgd::detail
