#include "client/cpp/connections.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <random>
#include <sstream>

#include "client/cpp/replica.h"

namespace linalgd::detail {
namespace {

using namespace std::chrono_literals;

// One connection carries only so many small calls a second.
constexpr int kSmallCallsPerConnection = 8;

std::string ReadFile(const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream content;
  if (!(content << std::ifstream(path).rdbuf())) throw std::invalid_argument("cannot read " + path);
  return std::move(content).str();
}

std::string Trailer(const grpc::ClientContext& context, const char* name) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find(name);
  return found == trailers.end() ? "" : std::string(found->second.data(), found->second.size());
}

// The least wait before a retry, if one may help. gRPC's own retries would not do: they end once a
// request outgrows a small buffer.
std::optional<std::chrono::milliseconds> RetryAfter(const RpcError& error,
                                                    const grpc::ClientContext& context) {
  const std::string pushback = Trailer(context, "grpc-retry-pushback-ms");
  if (!pushback.empty()) {
    int wait = -1;
    std::from_chars(pushback.data(), pushback.data() + pushback.size(), wait);
    return wait < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(wait));
  }
  // What gRPC reports, depending on the moment, when a server goes away.
  const bool broken =
      error.reason().empty() && (error.code() == grpc::CANCELLED ||
                                 error.code() == grpc::INTERNAL || error.code() == grpc::UNKNOWN);
  // gRPC's memory quota passes, but its limit on a message's size does not.
  const bool quota =
      error.reason().empty() && error.code() == grpc::RESOURCE_EXHAUSTED &&
      std::string_view(error.what()).find("larger than max") == std::string_view::npos;
  return broken || quota || error.code() == grpc::UNAVAILABLE ? std::optional(0ms) : std::nullopt;
}

// A server whose transport memory is full hangs up on new connections, and ends health watches.
bool IsTurnedAway(const RpcError& error) {
  const std::string_view text = error.what();
  return error.reason().empty() &&
         std::ranges::any_of(
             std::array{"Socket closed", "reset by peer", "health check call failed"},
             [&](const char* sign) { return text.find(sign) != text.npos; });
}

}  // namespace

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const ClientOptions& options,
                                           const Routing& routing) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Channels with equal arguments would otherwise share their connections.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Finds a host that vanished in mid-call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
  // gRPC's defaults, 2 minutes and 30 seconds, outlast a restart and our retries.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  if (routing.balanced) {
    arguments.SetServiceConfigJSON(
        R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})");
  }
  if (!options.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls_server_name);
  } else if (!routing.authority.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, routing.authority);
  }
  const bool tls = options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
  const auto credentials =
      tls ? grpc::SslCredentials(
                {ReadFile(options.tls_ca), ReadFile(options.tls_key), ReadFile(options.tls_cert)})
          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

void Authorize(grpc::ClientContext& context, const std::string& token) {
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
}

void Scope::Cancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  for (grpc::ClientContext* context : contexts_) context->TryCancel();
  changed_.notify_all();
}

grpc::Status Scope::Within(grpc::ClientContext& context, const Rpc& rpc) {
  context.set_deadline(deadline_);
  std::list<grpc::ClientContext*> own = {&context};
  const auto place = own.begin();
  {
    const std::scoped_lock lock(mutex_);
    if (cancelled_) context.TryCancel();
    contexts_.splice(contexts_.end(), own);
  }
  const std::shared_ptr<void> leave(nullptr, [&](void*) {
    const std::scoped_lock lock(mutex_);
    contexts_.erase(place);
  });
  return rpc(context);
}

bool Scope::Sleep(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, time, [&] { return cancelled_; });
}

Connections::Connections(const std::string& address, const ClientOptions& options)
    : address_(address),
      options_(options),
      first_channel_(MakeChannel(address, options, {})),
      first_(first_channel_),
      health_(first_channel_) {
  if (!std::ranges::all_of(options.token, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw std::invalid_argument("a token must be one line of printable ASCII");
  }
  if (options.connections < 1) throw std::invalid_argument("`connections` must be 1 or more");
  for (int k = 0; k < options.connections; ++k) {
    small_.emplace_back(MakeChannel(address, options, {.balanced = true}));
    bulk_.emplace_back(MakeChannel(address, options, {.balanced = true}));
  }
}

std::shared_ptr<Stub> Connections::ForSmallCall() {
  const size_t used =
      std::min<size_t>((small_calls_++ / kSmallCallsPerConnection) + 1, small_.size());
  return {&small_[turn_++ % used], [this](Stub*) { --small_calls_; }};
}

Clock::time_point Connections::DeadlineFor(std::optional<std::chrono::milliseconds> timeout) const {
  const auto time = timeout.value_or(options_.timeout);
  return time > 0ms && time < 24h * 3650 ? Clock::now() + time : Clock::time_point::max();
}

void Connections::Send(Scope& scope, const Rpc& rpc, bool retry) const {
  std::optional<Clock::time_point> since;
  bool was_busy = false;
  for (auto step = 20ms;; step = std::min(2 * step, 1000ms)) {
    grpc::ClientContext context;
    Authorize(context, options_.token);
    const grpc::Status status = scope.Within(context, rpc);
    if (status.ok()) return;

    const RpcError error(status, Trailer(context, "linalgd-reason"));
    const auto least = retry ? RetryAfter(error, context) : std::nullopt;
    const bool busy = error.code() == grpc::RESOURCE_EXHAUSTED || (was_busy && IsTurnedAway(error));
    if (std::exchange(was_busy, busy) != busy || !since) since = Clock::now();
    const auto give_up =
        std::min(scope.deadline(), *since + (busy ? options_.busy_patience : options_.patience));
    // Jitter keeps callers that failed together from coming back together.
    const auto wait = least.value_or(0ms) + (step * (50 + (std::random_device()() % 50)) / 100);
    if (!least || Clock::now() + wait >= give_up) throw RpcError(error);
    if (!scope.Sleep(wait)) throw RpcError({grpc::CANCELLED, "the call was cancelled"}, "");
  }
}

v1::Limits Connections::Limits(Scope& scope) {
  {
    const std::scoped_lock lock(mutex_);
    if (limits_) return *limits_;
  }
  v1::GetServerInfoResponse info;
  Send(scope, [&](auto& context) { return first_.GetServerInfo(&context, {}, &info); }, true);
  const std::scoped_lock lock(mutex_);
  return limits_.emplace(info.limits());
}

std::shared_ptr<Replica> Connections::Home(Scope& scope) {
  {
    const std::scoped_lock lock(mutex_);
    if (home_) return home_;
  }
  v1::GetServerInfoResponse info;
  Send(
      scope, [&](auto& context) { return ForSmallCall()->GetServerInfo(&context, {}, &info); },
      true);
  auto chosen = std::make_shared<Replica>(address_, info.advertise_address(), options_);
  const std::scoped_lock lock(mutex_);
  if (!home_) home_ = std::move(chosen);
  return home_;
}

void Connections::GiveUpHome(const std::shared_ptr<Replica>& home) {
  const std::scoped_lock lock(mutex_);
  if (home_ == home) home_.reset();
}

void Connections::ForgetLimits() {
  const std::scoped_lock lock(mutex_);
  limits_.reset();
}

}  // namespace linalgd::detail
