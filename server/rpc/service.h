#pragma once

#include <grpcpp/impl/service_type.h>

#include <functional>
#include <string>

#include "linalgd/v1/admin.pb.h"
#include "linalgd/v1/local.pb.h"
#include "server/auth/gate.h"
#include "server/call/exchange.h"
#include "server/config.h"
#include "server/local/local_socket.h"
#include "server/rpc/many_stream.h"
#include "server/rpc/rpc_call.h"

namespace linalgd {

inline constexpr const char* kServiceName = "linalgd.v1.LinearAlgebraService";

// The RPCs: each is authenticated, parsed, run, and turned into a status, a count and perhaps a log
// line. gRPC's generated class is not used, because it parses first.
class Service final : public grpc::Service {
 public:
  struct Surroundings {
    const Config& config;
    Gate& gate;
    Transport transport;
    ManyStreams& many_streams;
    LocalSocket* local_socket;  // Null without one.
    std::function<bool()> serving;
    std::function<std::string()> advertised_address;
  };

  Service(Surroundings surroundings, const Services& services);

 private:
  enum class Access : uint8_t { kCaller, kOperator, kFaultInjector };

  using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, google::protobuf::MessageLite>;

  void AddStream(const char* name, std::function<Reactor*(grpc::CallbackServerContext*)> start);
  Reactor* StartMany(grpc::CallbackServerContext* context);
  // `Kind` is an RpcCall.
  template <class Kind>
  void AddCall(const char* name, Access access);
  template <class Request, class Response>
  void AddSimple(const char* name, Access access,
                 Response (Service::*answer)(const Request&, const Tenant&));
  const char* PathOf(const char* name);

  v1::ReleaseResponse Release(const v1::ReleaseRequest& request, const Tenant& tenant);
  v1::GetServerInfoResponse GetServerInfo(const v1::GetServerInfoRequest& request,
                                          const Tenant& tenant);
  v1::GetLocalTicketResponse GetLocalTicket(const v1::GetLocalTicketRequest& request,
                                            const Tenant& tenant);
  v1::GetStatusResponse GetStatus(const v1::GetStatusRequest& request, const Tenant& tenant);
  v1::DrainDeviceResponse DrainDevice(const v1::DrainDeviceRequest& request, const Tenant& tenant);
  v1::ResumeDeviceResponse ResumeDevice(const v1::ResumeDeviceRequest& request,
                                        const Tenant& tenant);

  // Sets `tenant`, even if it then throws Error.
  void Authorize(Access access, const grpc::ServerContextBase& context, TenantPtr& tenant) const;
  grpc::Status Conclude(grpc::ServerContextBase& context, const Exchange& exchange,
                        const std::optional<Error>& error);
  grpc::Status Refuse(grpc::ServerContextBase& context, const Error& error, const Tenant& tenant,
                      std::string_view request_id = "") const;

  const Surroundings around_;
  const Services services_;
  std::list<std::string> paths_;  // One for each method. gRPC keeps pointers to them.
};

}  // namespace linalgd
