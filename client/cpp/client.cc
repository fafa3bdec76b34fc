#include "linalgd/client.h"

#include <absl/status/status.h>

#include "client/cpp/connections.h"
#include "client/cpp/exchange.h"
#include "client/cpp/remote.h"
#include "client/cpp/replica.h"
#include "client/cpp/whole_call.h"
#include "core/info.h"
#include "core/text.h"

namespace linalgd {
namespace {

using detail::Connections;
using detail::Scope;
using detail::Stub;
using detail::WholeCall;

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

bool HasFailed(const Result& result) { return result.failure_count > 0; }

std::string DescribeFailures(const PipelineResult& result) {
  constexpr size_t kMostStepsNamed = 4;
  std::vector<std::string> items;
  for (size_t step = 0; step < result.steps.size() && items.size() < kMostStepsNamed; ++step) {
    if (HasFailed(result.steps[step]))
      items.push_back(Cat("step ", step, ": ", DescribeFailures(result.steps[step])));
  }
  return Join(items, ". ");
}

Result RunAndCheck(Connections& connections, Scope& scope, const Request& request,
                   const RunOptions& options) {
  Result result = WholeCall::Suits(request, options)
                      ? std::move(WholeCall(request, options).Run(connections, scope).steps[0])
                      : detail::RunParts(connections, scope, request);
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

// The step and the name of an output in a pipeline.
std::pair<size_t, std::string> Locate(const Tensor& output, uint64_t pipeline) {
  if (!output.remote() || output.remote()->is_resident() ||
      output.remote()->pipeline() != pipeline) {
    throw std::invalid_argument("the tensor is not an output of the pipeline that has run");
  }
  const std::string& name = output.remote()->name();
  return {std::stoul(name), name.substr(name.find('.') + 1)};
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

LinAlgError::LinAlgError(PipelineResult result)
    : runtime_error(DescribeFailures(result)),
      pipeline_(std::make_shared<PipelineResult>(std::move(result))),
      result_(pipeline_, &*std::ranges::find_if(pipeline_->steps, HasFailed)) {}

Tensor PipelineResult::Fetched(const Tensor& output) const {
  const auto [step, name] = Locate(output, pipeline);
  if (step >= steps.size() || !steps[step].outputs.contains(name)) {
    throw std::invalid_argument(Cat("the output ", step, '.', name, " was not fetched"));
  }
  return steps[step][name].Reshape(output.shape());
}

Tensor PipelineResult::Kept(const Tensor& output) const {
  const auto [step, name] = Locate(output, pipeline);
  const auto found = kept.find(output.remote()->name());
  if (found == kept.end())
    throw std::invalid_argument(Cat("the output ", step, '.', name, " was not kept"));
  return found->second.Reshape(output.shape());
}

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
                                        const v1::ComputeRequest& request) const {
  v1::InjectFaultRequest message;
  message.set_kind(kind);
  message.set_once(once);
  *message.mutable_call() = request;
  return Ask(*connections_, connections_->first(), &Stub::InjectFault, message).reply();
}

}  // namespace linalgd
