#include "server/rpc/listener.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>

#include "base/text.h"
#include "server/rpc/reflection.h"
#include "server/rpc/service.h"
#include "server/sockets/unix_socket.h"

namespace linalgd {
namespace {

[[noreturn]] void CannotListen(const std::string& address, const char* flag) {
  throw std::runtime_error(Cat("cannot listen on ", address, " (", flag, "): it is in use, or ",
                               "it is not an address of this machine"));
}

std::string WithPort(const std::string& address, int port) {
  if (address.starts_with(kUnixScheme)) return address;
  return Cat(address.substr(0, address.rfind(':') + 1), port);
}

int Milliseconds(Duration duration) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

class NoPlugins : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

}  // namespace

Listener::Listener(const Config& config, Gate& gate, grpc::Service& service, Metrics& metrics,
                   Refusals& refusals)
    : port_(std::make_unique<Port>(config.listen)) {
  if (!port_->is_open()) CannotListen(config.listen, "--listen");
  address_ = WithPort(config.listen, port_->number());
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetOption(std::make_unique<NoPlugins>());
  reflection_ = MakeReflectionServices();
  for (const auto& version : reflection_) builder.RegisterService(version.get());
  if (gate.checks_callers()) {
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
    guards.push_back(gate.MakeInterceptor(refusals));
    builder.experimental().SetInterceptorCreators(std::move(guards));
  }
  builder.SetMaxReceiveMessageSize(static_cast<int>(config.limits.max_message_bytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, Limits::kStreamsPerConnection);
  // A fixed window bounds what a stream that waits for admission can send ahead. gRPC's own grows
  // until such streams fill the backstop.
  // Reading a message opens the window for the whole of it.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, Limits::kStreamWindow);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  // Numbers hardly compress, but a small message of zeros would unpack to a thousand times its
  // size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Calls that are under way may take as long as they need: the default grace has no end.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                             Milliseconds(config.max_connection_age));
  // Pings find a client that has vanished, and clients may ping us to the same end.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // With few pollers allowed, gRPC would end and start a thread for each of many releases.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);

  connections_ = Connections::Start(config.limits, metrics);
  builder.SetResourceQuota(connections_->quota());
  std::unique_ptr<grpc::experimental::PassiveListener> taker;
  builder.experimental().AddPassiveListener(gate.MakeCredentials(), taker);
  Start(builder, config.listen, "--listen");
  port_->Accept(
      [connections = connections_, taker = std::shared_ptr(std::move(taker))](Descriptor socket) {
        if (auto endpoint = connections->Admit(std::move(socket))) {
          taker->AcceptConnectedEndpoint(std::move(endpoint)).IgnoreError();
        }
      });
}

Listener::Listener(const std::string& address) {
  grpc::ServerBuilder builder;
  builder.SetOption(std::make_unique<NoPlugins>());
  builder.SetMaxReceiveMessageSize(4096);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(size_t{32} << 20));
  // gRPC does not start without a service. This one answers UNIMPLEMENTED.
  nothing_else_ = std::make_unique<grpc::CallbackGenericService>();
  builder.RegisterCallbackGenericService(nothing_else_.get());
  // gRPC would remove the socket of a running server and take its place.
  if (address.starts_with(kUnixScheme) &&
      UnixSocketInUse(address.substr(kUnixScheme.size()), SOCK_STREAM)) {
    CannotListen(address, "--health-listen");
  }
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  Start(builder, address, "--health-listen");
  address_ = WithPort(address, port);
}

void Listener::Start(grpc::ServerBuilder& builder, const std::string& address, const char* flag) {
  grpc::EnableDefaultHealthCheckService(true);
  server_ = builder.BuildAndStart();
  if (!server_) CannotListen(address, flag);
  SetHealth(false, true);
}

void Listener::SetHealth(bool ready, bool alive) {
  grpc::HealthCheckServiceInterface& health = *server_->GetHealthCheckService();
  health.SetServingStatus("", ready);
  health.SetServingStatus(kServiceName, ready);
  health.SetServingStatus("liveness", alive);
}

void Listener::Shutdown(Time deadline) {
  port_.reset();
  server_->Shutdown(std::chrono::system_clock::now() + (deadline - Now()));
}

bool IsLocal(const std::string& address) {
  return address.starts_with(kUnixScheme) || address.starts_with("127.") ||
         address.starts_with("localhost:") || address.starts_with("[::1]:");
}

}  // namespace linalgd
