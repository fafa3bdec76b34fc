#include "server/rpc/service.h"

#include <grpcpp/impl/server_callback_handlers.h>
#include <grpcpp/support/method_handler.h>

#include <thread>

#include "core/mix.h"
#include "ops/array_plans.h"
#include "server/call/statuses.h"
#include "server/rpc/metadata.h"
#include "server/rpc/parse.h"
#include "server/rpc/stream_call.h"
#include "server/rpc/unary_calls.h"

namespace linalgd {
namespace {

// Less than a client is likely to wait for the answer.
constexpr Duration kLongestDrainWait = std::chrono::seconds(5);
constexpr Duration kDrainPollInterval = std::chrono::milliseconds(10);

void Describe(const WorkerStatus& worker, v1::WorkerStatus& message) {
  message.set_device(worker.device.name);
  message.set_worker(worker.slot);
  message.set_state(static_cast<v1::WorkerState>(worker.state));
  message.set_pid(worker.pid);
  message.set_restarts(worker.restarts);
  message.set_uuid(worker.device.uuid);
  message.set_model(Printable(worker.device.model));
  message.set_standby_pid(worker.standby_pid);
  message.set_last_error(Printable(worker.last_error));
  if (worker.next_retry) message.set_next_retry_seconds(ToSeconds(*worker.next_retry));
}

void Describe(const Limits& limits, v1::Limits& message) {
  message.set_host_memory_bytes(limits.host_memory);
  message.set_resident_memory_bytes(limits.resident_memory);
  message.set_device_memory_bytes(limits.device_memory);
  message.set_max_handles(limits.max_handles);
  message.set_default_ttl_seconds(ToSeconds(limits.handle_ttl));
  message.set_max_ttl_seconds(ToSeconds(Limits::kLongestTtl));
  message.set_max_pipeline_steps(wire::kMostSteps);
  message.set_max_many_call_bytes(limits.many_call_bytes());
  message.set_program_cache_bytes(Limits::kProgramCacheBytes);
  message.set_max_message_bytes(limits.max_message_bytes);
  message.set_max_calls(limits.max_calls);
  message.set_max_matrices(limits.max_matrices);
  message.set_max_flops(limits.max_flops);
  message.set_max_rank(kMaxRank);
  message.set_max_connections(limits.max_connections);
  message.set_max_streams_per_connection(Limits::kStreamsPerConnection);
  message.set_transport_memory_bytes(limits.transport_memory());
  message.set_admission_wait_seconds(ToSeconds(limits.admission_wait));
  message.set_transfer_timeout_seconds(ToSeconds(limits.transfer_timeout));
  message.set_job_timeout_seconds(ToSeconds(limits.job_timeout));
}

}  // namespace

Service::Service(Surroundings surroundings, const Services& services)
    : around_(std::move(surroundings)), services_(services) {
  AddCall<ComputeCall>("Compute", Access::kCaller);
  AddCall<StreamCall>("ComputeStream", Access::kCaller);
  AddCall<InjectFaultCall>("InjectFault", Access::kFaultInjector);
  AddStream("ComputeMany", std::bind_front(&Service::StartMany, this));
  AddSimple("Release", Access::kCaller, &Service::Release);
  AddSimple("GetServerInfo", Access::kCaller, &Service::GetServerInfo);
  AddSimple("GetLocalTicket", Access::kCaller, &Service::GetLocalTicket);
  AddSimple("GetStatus", Access::kCaller, &Service::GetStatus);
  AddSimple("DrainDevice", Access::kOperator, &Service::DrainDevice);
  AddSimple("ResumeDevice", Access::kOperator, &Service::ResumeDevice);
}

template <class Kind>
void Service::AddCall(const char* name, Access access) {
  AddStream(name, [this, access](grpc::CallbackServerContext* context) {
    TenantPtr tenant;
    const std::optional<Error> refusal = Attempt([&] { Authorize(access, *context, tenant); });
    const auto call =
        std::make_shared<Kind>(services_, around_.transport, *context, tenant,
                               std::bind_front(&Service::Conclude, this, std::ref(*context)));
    call->Start(refusal);
    return call.get();
  });
}

Service::Reactor* Service::StartMany(grpc::CallbackServerContext* context) {
  TenantPtr tenant;
  std::optional<Error> refusal = Attempt([&] { Authorize(Access::kCaller, *context, tenant); });
  const auto stream = std::make_shared<ManyStream>(
      services_, *context, [this, context] { return around_.gate.Identify(*context); },
      [this, context, tenant](const Error& error) { return Refuse(*context, error, *tenant); });
  if (!refusal) refusal = Attempt([&] { around_.many_streams.Add(stream); });
  stream->Start(around_.transport.watchdog, tenant, refusal);
  return stream.get();
}

void Service::AddStream(const char* name,
                        std::function<Reactor*(grpc::CallbackServerContext*)> start) {
  const auto index = static_cast<int>(paths_.size());
  AddMethod(new grpc::internal::RpcServiceMethod(
      PathOf(name), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodCallback(
      index,
      new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, google::protobuf::MessageLite>(
          std::move(start)));
}

template <class Request, class Response>
void Service::AddSimple(const char* name, Access access,
                        Response (Service::*answer)(const Request&, const Tenant&)) {
  const auto handle = [=, this](Service*, grpc::ServerContext* context,
                                const grpc::ByteBuffer* bytes, Response* response) {
    TenantPtr tenant;
    const std::optional<Error> error = Attempt([&] {
      Authorize(access, *context, tenant);
      if (!bytes->Valid() &&
          (context->IsCancelled() || DeadlineOf(*context) <= Now() + kDeadlineSlack)) {
        Fail(Reason::kCancelled, "the client has gone");
      }
      // gRPC only destroys it afterwards.
      const auto request = Parse<Request>(*const_cast<grpc::ByteBuffer*>(bytes));
      wire::RefuseUnknown(request);
      *response = (this->*answer)(request, *tenant);
    });
    return error ? Refuse(*context, *error, *tenant) : grpc::Status::OK;
  };
  AddMethod(new grpc::internal::RpcServiceMethod(
      PathOf(name), grpc::internal::RpcMethod::NORMAL_RPC,
      new grpc::internal::RpcMethodHandler<Service, grpc::ByteBuffer, Response>(handle, this)));
}

const char* Service::PathOf(const char* name) {
  return paths_.emplace_back(Cat('/', kServiceName, '/', name)).c_str();
}

void Service::Authorize(Access access, const grpc::ServerContextBase& context,
                        TenantPtr& tenant) const {
  Gate& gate = around_.gate;
  try {
    tenant = gate.Identify(context);
  } catch (...) {
    tenant = gate.tenants().stranger();
    throw;
  }
  if (access != Access::kCaller) gate.RequireOperator(context);
  if (access == Access::kFaultInjector && !around_.config.allow_fault_injection) {
    Fail(Reason::kFaultInjectionDisabled, "the server was started without --allow-fault-injection");
  }
}

grpc::Status Service::Refuse(grpc::ServerContextBase& context, const Error& error,
                             const Tenant& tenant, std::string_view request_id) const {
  const Reason reason = error.reason();
  // The watchdog has recorded a stalled transfer.
  if (reason != Reason::kTransferStalled) services_.refusals.Record(error, tenant, request_id);
  context.AddTrailingMetadata("linalgd-reason", std::string(Name(reason)));
  if (const std::optional<int> step = error.step()) {
    context.AddTrailingMetadata("linalgd-step", std::to_string(*step));
  }
  if (const std::optional<int> pushback = RetryPushback(reason)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms", std::to_string(*pushback));
  }
  return {CodeOf(reason), error.what()};
}

grpc::Status Service::Conclude(grpc::ServerContextBase& context, const Exchange& exchange,
                               const std::optional<Error>& error) {
  exchange.Record(error);
  return error ? Refuse(context, *error, *exchange.tenant(), exchange.request_id())
               : grpc::Status::OK;
}

v1::ReleaseResponse Service::Release(const v1::ReleaseRequest& request, const Tenant& tenant) {
  Residents& residents = services_.admission.residents();
  for (const std::string& key : request.keys()) {
    if (key.size() <= wire::kLongestKey) residents.Revoke(key, tenant.memory);
  }
  std::optional<Error> error;
  for (const std::string& handle : request.handles()) {
    if (auto failure = Attempt([&] { residents.Release(handle, tenant.memory); }))
      error = std::move(failure);
  }
  if (error) throw Error(*error);
  return {};
}

v1::GetServerInfoResponse Service::GetServerInfo(const v1::GetServerInfoRequest& /*request*/,
                                                 const Tenant& tenant) {
  v1::GetServerInfoResponse response;
  response.set_version(LINALGD_VERSION);
  Describe(services_.admission.LimitsOf(tenant), *response.mutable_limits());
  response.mutable_limits()->set_max_mixed_items(kMostMixedItems);
  if (around_.local_socket != nullptr) {
    response.mutable_limits()->set_max_shared_buffers(Limits::kSharedBuffers);
  }
  for (const Operation& operation : AllOperations()) response.add_operations(operation.name);
  for (const Operation& step : AllArraySteps()) response.add_array_steps(step.name);
  response.set_shares_any_call(true);
  response.set_knows_device_memory(true);
  response.set_advertise_address(around_.advertised_address());
  return response;
}

v1::GetLocalTicketResponse Service::GetLocalTicket(const v1::GetLocalTicketRequest& /*request*/,
                                                   const Tenant& tenant) {
  if (around_.local_socket == nullptr) {
    Fail(Reason::kNoLocalSocket, "the server was started without --local-socket");
  }
  v1::GetLocalTicketResponse response;
  response.set_ticket(around_.local_socket->TicketFor(tenant));
  response.set_takes_calls(true);
  response.set_takes_any_call(true);
  return response;
}

v1::GetStatusResponse Service::GetStatus(const v1::GetStatusRequest& /*request*/,
                                         const Tenant& /*tenant*/) {
  v1::GetStatusResponse response;
  const EngineStatus status = services_.engine.status();
  std::map<std::string, DeviceUse> gpus = services_.admission.device_arena().use();
  for (const WorkerStatus& worker : status.workers) {
    v1::WorkerStatus& message = *response.add_workers();
    Describe(worker, message);
    message.set_device_tensor_bytes(gpus[worker.device.uuid].used);
  }
  response.set_serving(around_.serving());
  response.set_queued_calls(status.queued_calls);
  response.set_rescue_pid(status.rescue_pid);
  const ResidentUse resident = services_.admission.residents().use();
  response.set_resident_tensors(resident.tensors);
  response.set_resident_bytes(resident.bytes);
  response.set_device_tensors(resident.device_tensors);
  response.set_device_tensor_bytes(resident.device_bytes);
  return response;
}

v1::DrainDeviceResponse Service::DrainDevice(const v1::DrainDeviceRequest& request,
                                             const Tenant& /*tenant*/) {
  Mover& mover = services_.mover;
  mover.Drain(request.device());
  const Time end = Now() + kLongestDrainWait;
  while (mover.IsEmptying(request.device()) && Now() < end)
    std::this_thread::sleep_for(kDrainPollInterval);
  v1::DrainDeviceResponse response;
  response.set_moving(mover.IsEmptying(request.device()));
  response.set_device_tensor_bytes(
      services_.admission.device_arena().use()[mover.UuidOf(request.device())].used);
  return response;
}

v1::ResumeDeviceResponse Service::ResumeDevice(const v1::ResumeDeviceRequest& request,
                                               const Tenant& /*tenant*/) {
  services_.mover.Resume(request.device());
  return {};
}

}  // namespace linalgd
