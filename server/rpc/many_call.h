#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "linalgd/v1/many.pb.h"
#include "server/call/exchange.h"

namespace linalgd {

// One of the calls that share a ComputeMany stream.
class CallAmongMany : public std::enable_shared_from_this<CallAmongMany> {
 public:
  // Called once, on any thread. The seat, if the call got one, covers the answer's memory.
  using Answer = std::function<void(v1::ManyAnswer, Admission::Seat)>;

  CallAmongMany(const Services& services, const TenantPtr& tenant, Time stream_deadline,
                const v1::ManyCall& call, Answer answer);

  void Start(const absl::Cord& bytes);
  // These do nothing once the call has ended. Thread-safe.
  void Cancel();
  bool is_overdue(Time now) const { return now >= exchange_.deadline(); }

 private:
  void Submit();
  // Ends the call if `step` throws.
  void Try(const std::function<void()>& step);
  void Finish(const std::optional<Error>& error);

  const Services& services_;
  Exchange exchange_;
  v1::ComputeRequest request_;  // Until it is admitted.
  v1::ManyAnswer message_;
  Answer answer_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace linalgd
