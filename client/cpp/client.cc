#include "linalgd/client.h"

#include "client/cpp/dispatch.h"
#include "client/cpp/remote.h"
#include "client/cpp/replica.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace linalgd {
namespace {

using detail::Call;
using detail::Connections;
using detail::Scope;
using detail::Stub;

Result RunIn(Connections& connections, Scope& scope, const Request& request,
             const RunOptions& options) {
  Call call;
  call.Add(request);
  Result result = std::move(Dispatch(connections, scope, std::move(call), options).steps[0]);
  if (options.check && result.failure_count > 0) throw LinAlgError(std::move(result));
  return result;
}

PipelineResult RunIn(Connections& connections, Scope& scope, const Pipeline& pipeline,
                     const RunOptions& options) {
  PipelineResult result = Dispatch(connections, scope, pipeline.call(), options);
  if (options.check && std::ranges::any_of(result.steps, &Result::failure_count))
    throw LinAlgError(std::move(result));
  return result;
}

Tensor Move(Connections& connections, const Tensor& tensor, RunOptions options) {
  Call call;
  call.AddMove(tensor);
  options.keep.clear();
  options.keep_all = !tensor.remote();
  Scope scope(connections.options(), options);
  return Dispatch(connections, scope, std::move(call), options).steps[0]["a"];
}

template <class Work>
auto RunLater(const std::shared_ptr<Connections>& connections, Work&& work,
              const RunOptions& options) {
  auto scope = std::make_shared<Scope>(connections->options(), options);
  return PendingOf(scope,
                   std::async(std::launch::async,
                              [connections, scope, work = std::forward<Work>(work), options] {
                                return RunIn(*connections, *scope, work, options);
                              }));
}

template <class AnyStub, class Question, class Answer>
Answer AskFirst(const Connections& connections,
                grpc::Status (AnyStub::*method)(grpc::ClientContext*, const Question&, Answer*),
                const Question& question = {}) {
  AnyStub stub(connections.first());
  return Scope(connections.options()).Ask(stub, method, question);
}

}  // namespace

void detail::Cancel(Scope& scope) { scope.Cancel(); }

Client::Client(const std::string& address, const ClientOptions& options)
    : connections_(std::make_shared<Connections>(address, options)) {}

Result Client::Run(const Request& request, const RunOptions& options) const {
  Scope scope(connections_->options(), options);
  return RunIn(*connections_, scope, request, options);
}

PipelineResult Client::Run(const Pipeline& pipeline, const RunOptions& options) const {
  Scope scope(connections_->options(), options);
  return RunIn(*connections_, scope, pipeline, options);
}

Pending Client::Start(Request request, const RunOptions& options) const {
  return RunLater(connections_, std::move(request), options);
}

PendingOf<PipelineResult> Client::Start(const Pipeline& pipeline, const RunOptions& options) const {
  return RunLater(connections_, pipeline, options);
}

Tensor Client::Upload(const Tensor& tensor, const RunOptions& options) const {
  if (tensor && !tensor.remote()) return Move(*connections_, tensor, options);
  throw std::invalid_argument("Upload() takes a tensor that has its elements");
}

Tensor Client::Download(const Tensor& resident, const RunOptions& options) const {
  if (resident.handle().empty()) throw std::invalid_argument("Download() takes a resident tensor");
  return Move(*connections_, resident, options);
}

void Client::Release(const Tensor& resident) const {
  if (resident.handle().empty()) throw std::invalid_argument("Release() takes a resident tensor");
  v1::ReleaseRequest request;
  request.add_handles(resident.handle());
  Scope(connections_->options())
      .Ask(resident.remote()->replica->connection().stub(), &Stub::Release, request);
}

v1::GetServerInfoResponse Client::ServerInfo() const {
  return AskFirst(*connections_, &Stub::GetServerInfo);
}

v1::GetStatusResponse Client::Status() const { return AskFirst(*connections_, &Stub::GetStatus); }

bool Client::IsServing(const std::string& service) const {
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(service);
  return AskFirst(*connections_, &health::Health::Stub::Check, request).status() ==
         health::HealthCheckResponse::SERVING;
}

int64_t Client::Drain(const std::string& device) const {
  v1::DrainDeviceRequest request;
  request.set_device(device);
  while (true) {
    const auto response = AskFirst(*connections_, &Stub::DrainDevice, request);
    if (!response.moving()) return response.device_tensor_bytes();
  }
}

void Client::Resume(const std::string& device) const {
  v1::ResumeDeviceRequest request;
  request.set_device(device);
  AskFirst(*connections_, &Stub::ResumeDevice, request);
}

v1::ComputeResponse Client::InjectFault(v1::FaultKind kind, bool once,
                                        const v1::ComputeRequest& request, uint64_t seed) const {
  v1::InjectFaultRequest message;
  message.set_kind(kind);
  message.set_once(once);
  message.set_seed(seed);
  *message.mutable_call() = request;
  return AskFirst(*connections_, &Stub::InjectFault, message).reply();
}

}  // namespace linalgd
