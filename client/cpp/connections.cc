#include "client/cpp/connections.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "client/cpp/carriers/local.h"
#include "client/cpp/carriers/many.h"
#include "client/cpp/replica.h"

namespace linalgd::detail {
namespace {

// One connection carries only so many small calls a second, but they share its messages.
constexpr int kSmallCallsPerConnection = 16;

std::string ReadFile(const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream content;
  if (!(content << std::ifstream(path).rdbuf())) throw std::invalid_argument("cannot read " + path);
  return std::move(content).str();
}

}  // namespace

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const ClientOptions& options,
                                           Reach reach, const std::string& authority) {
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
  if (reach == Reach::kAllHealthy) {
    arguments.SetServiceConfigJSON(
        R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})");
  } else if (reach == Reach::kAnyOne) {
    arguments.SetServiceConfigJSON(
        R"({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]})");
  }
  if (!options.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls_server_name);
  } else if (!authority.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
  }
  const bool tls = options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
  const auto credentials =
      tls ? grpc::SslCredentials(
                {ReadFile(options.tls_ca), ReadFile(options.tls_key), ReadFile(options.tls_cert)})
          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel, const ClientOptions& options,
                       const Carrier& local)
    : stub_(channel),
      local_(local ? local : LocalCarrier(options, channel)),
      many_(ManyCarrier(stub_, options.token)) {}

v1::ComputeResponse Connection::Carry(Scope& scope, const Parcel& parcel) {
  if (auto reply = local_(scope, parcel)) return *std::move(reply);
  if (auto reply = many_(scope, parcel)) return *std::move(reply);
  return CarryByRpc(stub_, scope, parcel);
}

Connections::Connections(const std::string& address, const ClientOptions& options)
    : address_(address), options_(options), first_(MakeChannel(address, options, Reach::kFirst)) {
  if (!std::ranges::all_of(options.token, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw std::invalid_argument("a token must be one line of printable ASCII");
  }
  if (options.connections < 1) throw std::invalid_argument("`connections` must be 1 or more");
  const Carrier local =
      LocalCarrier(options, [this] { return MakeChannel(address_, options_, Reach::kAnyOne); });
  for (int k = 0; k < options.connections; ++k) {
    small_.emplace_back(MakeChannel(address, options, Reach::kAllHealthy), options, local);
    bulk_.emplace_back(MakeChannel(address, options, Reach::kAllHealthy), options, local);
  }
}

std::shared_ptr<Connection> Connections::ForSmallCall() {
  const size_t used =
      std::min<size_t>((small_calls_++ / kSmallCallsPerConnection) + 1, small_.size());
  return {&small_[small_turn_++ % used], [this](Connection*) { --small_calls_; }};
}

std::shared_ptr<const v1::Limits> Connections::Limits(Scope& scope) {
  if (auto known = limits_.load()) return known;
  Stub stub(first_);
  const auto limits = std::make_shared<v1::Limits>();
  scope.Retry([&] { *limits = scope.Ask(stub, &Stub::GetServerInfo).limits(); });
  limits_ = limits;
  return limits;
}

std::shared_ptr<Replica> Connections::Home(Scope& scope) {
  std::shared_ptr<Replica> home = home_;
  if (home) return home;
  const auto info = scope.Ask(ForSmallCall()->stub(), &Stub::GetServerInfo);
  auto chosen = std::make_shared<Replica>(address_, info.advertise_address(), options_);
  return home_.compare_exchange_strong(home, chosen) ? chosen : home;
}

}  // namespace linalgd::detail
