#pragma once

#include <string>

#include "linalgd/v1/service.grpc.pb.h"
#include "server/config.h"
#include "server/exchange.h"
#include "server/gate.h"

namespace linalgd {

// The RPCs: each is authenticated, run, and turned into a status, a count and perhaps a log line.
class Service final : public v1::LinearAlgebraService::Service {
 public:
  Service(const Config& config, const Gate& gate, const Facilities& facilities,
          std::function<bool()> serving, std::function<std::string()> address)
      : config_(config),
        gate_(gate),
        facilities_(facilities),
        serving_(std::move(serving)),
        address_(std::move(address)) {}

  grpc::Status Compute(grpc::ServerContext* context, const v1::ComputeRequest* request,
                       v1::ComputeResponse* response) override;
  grpc::Status ComputeStream(grpc::ServerContext* context, Exchange::Stream* stream) override;
  grpc::Status GetServerInfo(grpc::ServerContext* context, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* response) override;
  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override;
  grpc::Status DrainDevice(grpc::ServerContext* context, const v1::DrainDeviceRequest* request,
                           v1::DrainDeviceResponse* response) override;
  grpc::Status ResumeDevice(grpc::ServerContext* context, const v1::ResumeDeviceRequest* request,
                            v1::ResumeDeviceResponse* response) override;
  grpc::Status InjectFault(grpc::ServerContext* context, const v1::InjectFaultRequest* request,
                           v1::InjectFaultResponse* response) override;

 private:
  grpc::Status Handle(grpc::ServerContext& context, const std::function<void()>& body);
  grpc::Status HandleCall(grpc::ServerContext& context, const std::function<void(Exchange&)>& body);
  grpc::Status Refuse(grpc::ServerContext& context, const Error& error);

  const Config& config_;
  const Gate& gate_;
  const Facilities facilities_;
  const std::function<bool()> serving_;
  const std::function<std::string()> address_;
};

}  // namespace linalgd
