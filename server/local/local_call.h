// A call that came through --local-socket, which spares it gRPC's hand-offs between threads.
#pragma once

#include <functional>
#include <memory>

#include "linalgd/v1/local.pb.h"
#include "server/call/exchange.h"

namespace linalgd {

class LocalCall : public std::enable_shared_from_this<LocalCall> {
 public:
  // May run on any thread.
  using Answer = std::function<void(const v1::LocalComputeResponse&)>;

  LocalCall(const Services& services, const TenantPtr& tenant,
            const v1::LocalComputeRequest& request, Answer answer);

  static v1::LocalComputeResponse Declined();

  // Never blocks. It declines a call that it cannot start at once, whatever the cause, since gRPC
  // can wait and explain.
  void Start(const v1::ComputeRequest& request);
  // These do nothing once the call has ended.
  void Cancel();
  void CancelIfOverdue();

 private:
  void Finish(const Outcome& outcome);

  const Services services_;
  Exchange exchange_;
  // It outlasts the exchange's own, so that a drain waits for the answer.
  Admission::Seat seat_;
  Answer answer_;
};

}  // namespace linalgd
