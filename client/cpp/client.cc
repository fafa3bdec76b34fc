#include "linalgd/client.h"

#include <absl/status/status.h>

#include "client/cpp/connections.h"
#include "client/cpp/exchange.h"
#include "core/info.h"
#include "core/text.h"

namespace linalgd {
namespace {

using detail::Connections;
using detail::Scope;
using detail::Stub;

std::string DescribeFailures(const Result& result) {
  std::vector<std::string> items;
  for (const v1::Failure& failure : result.failures) {
    const auto cause = static_cast<size_t>(failure.cause());
    items.push_back(Cat('[', Join(failure.index(), ", "), "] ",
                        cause < kCauseNames.size() ? kCauseNames.at(cause) : "failed", " (info ",
                        failure.info(), ')'));
  }
  return Cat(result.failure_count, result.failure_count == 1 ? " matrix" : " matrices",
             " failed: ", Join(items, "; "));
}

Result RunAndCheck(Connections& connections, Scope& scope, const Request& request, bool check) {
  Result result = detail::RunParts(connections, scope, request);
  if (check && result.failure_count > 0) throw LinAlgError(std::move(result));
  return result;
}

template <class AnyStub, class Question, class Answer>
Answer Ask(const Connections& connections, AnyStub& stub,
           grpc::Status (AnyStub::*method)(grpc::ClientContext*, const Question&, Answer*),
           const Question& question) {
  Scope scope(connections.DeadlineFor(std::nullopt));
  Answer answer;
  connections.Send(
      scope, [&](auto& context) { return (stub.*method)(&context, question, &answer); }, false);
  return answer;
}

}  // namespace

RpcError::RpcError(const grpc::Status& status, std::string reason)
    : runtime_error(absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())) +
                    (reason.empty() ? "" : " (" + reason + ")") + ": " + status.error_message()),
      code_(status.error_code()),
      reason_(std::move(reason)) {}

LinAlgError::LinAlgError(Result result)
    : runtime_error(DescribeFailures(result)),
      result_(std::make_shared<Result>(std::move(result))) {}

void Pending::Cancel() {
  if (scope_) scope_->Cancel();
}

Client::Client(const std::string& address, const ClientOptions& options)
    : connections_(std::make_shared<Connections>(address, options)) {}

Result Client::Run(const Request& request, const RunOptions& options) const {
  Scope scope(connections_->DeadlineFor(options.timeout));
  return RunAndCheck(*connections_, scope, request, options.check);
}

Pending Client::Start(Request request, const RunOptions& options) const {
  auto scope = std::make_shared<Scope>(connections_->DeadlineFor(options.timeout));
  return {scope, std::async(std::launch::async, [connections = connections_, scope,
                                                 request = std::move(request), options] {
            return RunAndCheck(*connections, *scope, request, options.check);
          })};
}

v1::GetServerInfoResponse Client::ServerInfo() const {
  return Ask(*connections_, connections_->first(), &Stub::GetServerInfo, {});
}

v1::GetStatusResponse Client::Status() const {
  return Ask(*connections_, connections_->first(), &Stub::GetStatus, {});
}

bool Client::IsServing(const std::string& service) const {
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(service);
  return Ask(*connections_, connections_->health(), &health::Health::Stub::Check, request)
             .status() == health::HealthCheckResponse::SERVING;
}

void Client::Drain(const std::string& device) const {
  v1::DrainDeviceRequest request;
  request.set_device(device);
  Ask(*connections_, connections_->first(), &Stub::DrainDevice, request);
}

void Client::Resume(const std::string& device) const {
  v1::ResumeDeviceRequest request;
  request.set_device(device);
  Ask(*connections_, connections_->first(), &Stub::ResumeDevice, request);
}

v1::ComputeResponse Client::InjectFault(v1::FaultKind kind, bool once,
                                        const v1::ComputeRequest& request) const {
  v1::InjectFaultRequest message;
  message.set_kind(kind);
  message.set_once(once);
  *message.mutable_call() = request;
  return Ask(*connections_, connections_->first(), &Stub::InjectFault, message).reply();
}

}  // namespace linalgd
