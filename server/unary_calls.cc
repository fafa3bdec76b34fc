#include "server/unary_calls.h"

#include "server/log.h"
#include "server/parse.h"

namespace linalgd {

void ComputeCall::Check(grpc::ByteBuffer& bytes) {
  request_ = Parse<v1::ComputeRequest>(bytes);
  exchange().Check(request_, wire::Form::kWhole);
}

void ComputeCall::OnAdmitted() {
  request_ = {};  // Its bytes count against gRPC's memory.
  Submit();
}

void ComputeCall::Answer(const Outcome& outcome) {
  exchange().Reply(outcome, response_);
  StartWriteAndFinish(&response_, {}, Succeed());
}

void InjectFaultCall::Check(grpc::ByteBuffer& bytes) {
  request_ = Parse<v1::InjectFaultRequest>(bytes);
  wire::RefuseUnknown(request_);
  if (request_.kind() == v1::FAULT_KIND_UNSPECIFIED) Reject("`kind` must be set");
  log::Write(
      log::Level::kWarning, "injecting a fault",
      {{"kind", v1::FaultKind_Name(request_.kind())}, {"request_id", exchange().request_id()}});
  exchange().Inject(static_cast<Injection>(request_.kind()), request_.once());
  exchange().Check(request_.call(), wire::Form::kWhole);
}

void InjectFaultCall::OnAdmitted() {
  request_ = {};
  Submit();
}

void InjectFaultCall::Answer(const Outcome& outcome) {
  exchange().Reply(outcome, *response_.mutable_reply());
  StartWriteAndFinish(&response_, {}, Succeed());
}

}  // namespace linalgd
