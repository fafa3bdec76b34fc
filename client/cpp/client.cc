#include "linalgd/client.h"

#include <absl/status/status.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>
#include <thread>

#include "grpc/health/v1/health.grpc.pb.h"
#include "linalgd/v1/service.grpc.pb.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::system_clock;  // The one that gRPC's deadlines take.
using Stub = v1::LinearAlgebraService::Stub;
using HealthStub = grpc::health::v1::Health::Stub;

std::string ReadFile(const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream content;
  if (!(content << std::ifstream(path).rdbuf())) throw std::invalid_argument("cannot read " + path);
  return std::move(content).str();
}

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const ClientOptions& options,
                                           bool balanced) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // gRPC's defaults, 2 minutes and 30 seconds, outlast a restart and our retries.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  if (balanced) {
    arguments.SetServiceConfigJSON(
        R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})");
  }
  if (!options.tls_server_name.empty()) arguments.SetSslTargetNameOverride(options.tls_server_name);
  const bool tls = options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
  const auto credentials =
      tls ? grpc::SslCredentials(
                {ReadFile(options.tls_ca), ReadFile(options.tls_key), ReadFile(options.tls_cert)})
          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(address, credentials, arguments);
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
  return broken || error.code() == grpc::UNAVAILABLE ? std::optional(0ms) : std::nullopt;
}

}  // namespace

RpcError::RpcError(const grpc::Status& status, std::string reason)
    : runtime_error(absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())) +
                    (reason.empty() ? "" : " (" + reason + ")") + ": " + status.error_message()),
      code_(status.error_code()),
      reason_(std::move(reason)) {}

class Client::Connection {
 public:
  Connection(const std::string& address, const ClientOptions& options)
      : balanced(MakeChannel(address, options, true)),
        first(MakeChannel(address, options, false)),
        health(MakeChannel(address, options, false)),
        options_(options) {
    const auto printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
    if (!std::ranges::all_of(options.token, printable)) {
      throw std::invalid_argument("a token must be one line of printable ASCII");
    }
  }

  template <class AnyStub, class Request, class Response>
  Response Call(AnyStub& stub,
                grpc::Status (AnyStub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request, bool retry = false) const {
    const auto deadline =
        options_.timeout > 0ms ? Clock::now() + options_.timeout : Clock::time_point::max();
    std::optional<Clock::time_point> give_up;
    for (auto step = 20ms;; step = std::min(2 * step, 1000ms)) {
      grpc::ClientContext context;
      context.set_deadline(deadline);
      if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
      Response response;
      const grpc::Status status = (stub.*method)(&context, request, &response);
      if (status.ok()) return response;

      const RpcError error(status, Trailer(context, "linalgd-reason"));
      const auto least = retry ? RetryAfter(error, context) : std::nullopt;
      if (!give_up) give_up = std::min(deadline, Clock::now() + options_.patience);
      // Jitter keeps callers that failed together from coming back together.
      const auto wait = least.value_or(0ms) + step * (50 + std::random_device()() % 50) / 100;
      if (!least || Clock::now() + wait >= *give_up) throw RpcError(error);
      std::this_thread::sleep_for(wait);
    }
  }

  Stub balanced;
  Stub first;
  HealthStub health;

 private:
  const ClientOptions options_;
};

Client::Client(const std::string& address, const ClientOptions& options)
    : connection_(std::make_unique<Connection>(address, options)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

v1::ComputeResponse Client::Compute(const v1::ComputeRequest& request) const {
  return connection_->Call(connection_->balanced, &Stub::Compute, request, true);
}

v1::GetServerInfoResponse Client::ServerInfo() const {
  return connection_->Call(connection_->first, &Stub::GetServerInfo, {});
}

v1::GetStatusResponse Client::Status() const {
  return connection_->Call(connection_->first, &Stub::GetStatus, {});
}

bool Client::IsServing(const std::string& service) const {
  grpc::health::v1::HealthCheckRequest request;
  request.set_service(service);
  return connection_->Call(connection_->health, &HealthStub::Check, request).status() ==
         grpc::health::v1::HealthCheckResponse::SERVING;
}

void Client::Drain(const std::string& device) const {
  v1::DrainDeviceRequest request;
  request.set_device(device);
  connection_->Call(connection_->first, &Stub::DrainDevice, request);
}

void Client::Resume(const std::string& device) const {
  v1::ResumeDeviceRequest request;
  request.set_device(device);
  connection_->Call(connection_->first, &Stub::ResumeDevice, request);
}

v1::ComputeResponse Client::InjectFault(v1::FaultKind kind, bool once,
                                        const v1::ComputeRequest& request) const {
  v1::InjectFaultRequest message;
  message.set_kind(kind);
  message.set_once(once);
  *message.mutable_call() = request;
  return connection_->Call(connection_->first, &Stub::InjectFault, message).reply();
}

}  // namespace linalgd
