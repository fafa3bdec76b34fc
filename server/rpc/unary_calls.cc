#include "server/rpc/unary_calls.h"

#include "server/observe/log.h"

namespace linalgd {

const v1::ComputeRequest& InjectFaultCall::Unwrap(v1::InjectFaultRequest& request) {
  wire::RefuseUnknown(request);
  if (request.kind() == v1::FAULT_KIND_UNSPECIFIED) Reject("`kind` must be set");
  log::Write(
      log::Level::kWarning, "injecting a fault",
      {{"kind", v1::FaultKind_Name(request.kind())}, {"request_id", exchange().request_id()}});
  exchange().Inject(static_cast<Injection>(request.kind()), request.once(), request.seed());
  return request.call();
}

}  // namespace linalgd
