#include "linalgd/client.h"

#include "client/cpp/connections.h"
#include "client/cpp/exchange.h"
#include "client/cpp/remote.h"
#include "client/cpp/replica.h"
#include "client/cpp/results.h"
#include "client/cpp/whole_call.h"

namespace linalgd {
namespace {

using detail::Connections;
using detail::HasFailed;
using detail::Scope;
using detail::Stub;
using detail::WholeCall;

Result RunAndCheck(Connections& connections, Scope& scope, const Request& request,
                   const RunOptions& options) {
  Result result = WholeCall::Suits(request, options)
                      ? std::move(WholeCall(request, options).Run(connections, scope).steps[0])
                      : detail::RunParts(connections, scope, request, options.verify);
  if (options.check && HasFailed(result)) throw LinAlgError(std::move(result));
  return result;
}

PipelineResult RunAndCheck(Connections& connections, Scope& scope, const Pipeline& pipeline,
                           const RunOptions& options) {
  PipelineResult result = WholeCall(pipeline, options).Run(connections, scope);
  if (options.check && std::ranges::any_of(result.steps, HasFailed))
    throw LinAlgError(std::move(result));
  return result;
}

template <class Work>
auto RunNow(Connections& connections, const Work& work, const RunOptions& options) {
  Scope scope(connections.DeadlineFor(options.timeout), options.on_transfer);
  return RunAndCheck(connections, scope, work, options);
}

template <class Work>
auto RunLater(const std::shared_ptr<Connections>& connections, Work work,
              const RunOptions& options) {
  auto scope =
      std::make_shared<Scope>(connections->DeadlineFor(options.timeout), options.on_transfer);
  return PendingOf(
      scope, std::async(std::launch::async, [connections, scope, work = std::move(work), options] {
        return RunAndCheck(*connections, *scope, work, options);
      }));
}

Tensor Move(Connections& connections, WholeCall call, const RunOptions& options) {
  Scope scope(connections.DeadlineFor(options.timeout), options.on_transfer);
  return std::move(call).Run(connections, scope).steps[0]["a"];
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

void detail::Cancel(Scope& scope) { scope.Cancel(); }

Client::Client(const std::string& address, const ClientOptions& options)
    : connections_(std::make_shared<Connections>(address, options)) {}

Result Client::Run(const Request& request, const RunOptions& options) const {
  return RunNow(*connections_, request, options);
}

PipelineResult Client::Run(const Pipeline& pipeline, const RunOptions& options) const {
  return RunNow(*connections_, pipeline, options);
}

Pending Client::Start(Request request, const RunOptions& options) const {
  return RunLater(connections_, std::move(request), options);
}

PendingOf<PipelineResult> Client::Start(Pipeline pipeline, const RunOptions& options) const {
  return RunLater(connections_, std::move(pipeline), options);
}

Tensor Client::Upload(const Tensor& tensor, const RunOptions& options) const {
  return Move(*connections_, WholeCall::Upload(tensor, options), options);
}

Tensor Client::Download(const Tensor& resident, const RunOptions& options) const {
  return Move(*connections_, WholeCall::Download(resident), options);
}

void Client::Release(const Tensor& resident) const {
  if (resident.handle().empty()) throw std::invalid_argument("Release() takes a resident tensor");
  v1::ReleaseRequest request;
  request.add_handles(resident.handle());
  Ask(*connections_, resident.remote()->replica()->stub(), &Stub::Release, request);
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
                                        const v1::ComputeRequest& request, uint64_t seed) const {
  v1::InjectFaultRequest message;
  message.set_kind(kind);
  message.set_once(once);
  message.set_seed(seed);
  *message.mutable_call() = request;
  return Ask(*connections_, connections_->first(), &Stub::InjectFault, message).reply();
}

}  // namespace linalgd
