#include "server/local/local_call.h"

#include "server/call/packets.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestAnswerBytes = int64_t{64} << 10;
// The socket's one thread has no time for more.
constexpr int64_t kMostBytesToCopy = int64_t{256} << 10;

}  // namespace

LocalCall::LocalCall(const Services& services, const TenantPtr& tenant,
                     const v1::LocalComputeRequest& request, Answer answer)
    : services_(services),
      exchange_(services_, {tenant, DeadlineIn(request), "", request.call_group(),
                            kLargestAnswerBytes / 2 - 8}),
      answer_(std::move(answer)) {}

v1::LocalComputeResponse LocalCall::Declined() {
  v1::LocalComputeResponse response;
  response.set_declined(true);
  return response;
}

void LocalCall::Start(const v1::ComputeRequest& request) {
  bool started = false;
  Attempt([&] {
    exchange_.Check(request, wire::Form::kOneMessage);
    if (exchange_.copied_bytes() > kMostBytesToCopy || !exchange_.TryAdmit()) return;
    seat_ = exchange_.seat();
    exchange_.Submit(
        [self = shared_from_this()](const Outcome& outcome) { self->Finish(outcome); });
    started = true;
  });
  if (started) return;
  exchange_.End();
  seat_.reset();
  answer_(Declined());
}

void LocalCall::Cancel() { exchange_.Cancel(exchange_.WhyGone()); }

void LocalCall::CancelIfOverdue() {
  if (Now() >= exchange_.deadline()) Cancel();
}

void LocalCall::Finish(const Outcome& outcome) {
  v1::LocalComputeResponse response;
  const std::optional<Error> error =
      Attempt([&] { exchange_.Reply(outcome, *response.mutable_reply()); });
  exchange_.End();
  if (error && error->reason() == Reason::kReplyTooLarge) {
    response = Declined();  // It is counted when it comes through gRPC.
  } else {
    exchange_.Record(error);
    if (error) {
      services_.refusals.Record(*error, *exchange_.tenant(), exchange_.request_id());
      WriteError(*error, *response.mutable_error());
    }
  }
  const Admission::Seat seat = std::move(seat_);
  answer_(response);
}

}  // namespace linalgd
