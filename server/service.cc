#include "server/service.h"

#include <new>

#include "ops/operation.h"
#include "server/log.h"
#include "server/statuses.h"

namespace linalgd {
namespace {

std::optional<Error> Attempt(const std::function<void()>& body) {
  try {
    body();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Reason::kHostMemoryBusy, "the server is out of memory; retry shortly");
  } catch (const std::exception& error) {
    return Error(Reason::kInternal, error.what());
  }
}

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
  message.set_max_message_bytes(limits.max_message_bytes);
  message.set_max_calls(limits.max_calls);
  message.set_max_matrices(limits.max_matrices);
  message.set_max_flops(limits.max_flops);
  message.set_max_rank(kMaxRank);
  message.set_admission_wait_seconds(ToSeconds(limits.admission_wait));
  message.set_transfer_timeout_seconds(ToSeconds(limits.transfer_timeout));
  message.set_job_timeout_seconds(ToSeconds(limits.job_timeout));
}

}  // namespace

grpc::Status Service::Refuse(grpc::ServerContext& context, const Error& error) {
  const Reason reason = error.reason();
  // The watchdog has counted a stalled transfer.
  if (reason != Reason::kTransferStalled) facilities_.metrics.CountRefusal(reason);
  context.AddTrailingMetadata("linalgd-reason", std::string(Name(reason)));
  if (const std::optional<int> pushback = RetryPushback(reason)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms", std::to_string(*pushback));
  }
  return {CodeOf(reason), error.what()};
}

grpc::Status Service::Handle(grpc::ServerContext& context, const std::function<void()>& body) {
  const std::optional<Error> error = Attempt(body);
  return error ? Refuse(context, *error) : grpc::Status::OK;
}

grpc::Status Service::HandleCall(grpc::ServerContext& context,
                                 const std::function<void(Exchange&)>& body) {
  const Time start = Now();
  Exchange exchange(facilities_, context);
  const std::optional<Error> error = Attempt([&] { body(exchange); });
  facilities_.metrics.CountRequest(
      exchange.op(), error ? std::optional(error->reason()) : std::nullopt, Now() - start);
  if (!error) return grpc::Status::OK;

  const bool our_failure = CodeOf(error->reason()) == grpc::INTERNAL;
  const log::Level level = our_failure ? log::Level::kError : log::Level::kDebug;
  if (log::Enabled(level)) {
    log::Write(level, "call failed",
               {{"op", exchange.op()},
                {"request_id", exchange.request_id()},
                {"reason", Name(error->reason())},
                {"detail", error->what()}});
  }
  return Refuse(context, *error);
}

grpc::Status Service::Compute(grpc::ServerContext* context, const v1::ComputeRequest* request,
                              v1::ComputeResponse* response) {
  return HandleCall(*context, [&](Exchange& exchange) {
    gate_.RequireCaller(*context);
    exchange.RunUnary(*request, *response);
  });
}

grpc::Status Service::ComputeStream(grpc::ServerContext* context, Exchange::Stream* stream) {
  return HandleCall(*context, [&](Exchange& exchange) {
    gate_.RequireCaller(*context);
    exchange.RunStream(*stream);
  });
}

grpc::Status Service::InjectFault(grpc::ServerContext* context,
                                  const v1::InjectFaultRequest* request,
                                  v1::InjectFaultResponse* response) {
  return HandleCall(*context, [&](Exchange& exchange) {
    gate_.RequireOperator(*context);
    if (!config_.allow_fault_injection) {
      Fail(Reason::kFaultInjectionDisabled,
           "the server was started without --allow-fault-injection");
    }
    wire::RefuseUnknown(*request);
    if (request->kind() == v1::FAULT_KIND_UNSPECIFIED) Reject("`kind` must be set");
    log::Write(
        log::Level::kWarning, "injecting a fault",
        {{"kind", v1::FaultKind_Name(request->kind())}, {"request_id", exchange.request_id()}});
    exchange.Inject(static_cast<Injection>(request->kind()), request->once());
    exchange.RunUnary(request->call(), *response->mutable_reply());
  });
}

grpc::Status Service::GetServerInfo(grpc::ServerContext* context,
                                    const v1::GetServerInfoRequest* request,
                                    v1::GetServerInfoResponse* response) {
  return Handle(*context, [&] {
    gate_.RequireCaller(*context);
    wire::RefuseUnknown(*request);
    response->set_version(LINALGD_VERSION);
    Describe(config_.limits, *response->mutable_limits());
    for (const Operation& operation : AllOperations()) response->add_operations(operation.name);
    response->set_advertise_address(address_());
  });
}

grpc::Status Service::GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                                v1::GetStatusResponse* response) {
  return Handle(*context, [&] {
    gate_.RequireCaller(*context);
    wire::RefuseUnknown(*request);
    const EngineStatus status = facilities_.engine.status();
    for (const WorkerStatus& worker : status.workers) Describe(worker, *response->add_workers());
    response->set_serving(serving_());
    response->set_queued_calls(status.queued_calls);
    response->set_rescue_pid(status.rescue_pid);
  });
}

grpc::Status Service::DrainDevice(grpc::ServerContext* context,
                                  const v1::DrainDeviceRequest* request,
                                  v1::DrainDeviceResponse* /*response*/) {
  return Handle(*context, [&] {
    gate_.RequireOperator(*context);
    wire::RefuseUnknown(*request);
    facilities_.engine.Drain(request->device());
  });
}

grpc::Status Service::ResumeDevice(grpc::ServerContext* context,
                                   const v1::ResumeDeviceRequest* request,
                                   v1::ResumeDeviceResponse* /*response*/) {
  return Handle(*context, [&] {
    gate_.RequireOperator(*context);
    wire::RefuseUnknown(*request);
    facilities_.engine.Resume(request->device());
  });
}

}  // namespace linalgd
