#include "server/local/local_call.h"

#include "server/call/statuses.h"

namespace linalgd {
namespace {

constexpr size_t kLargestAnswerBytes = size_t{64} << 10;

}  // namespace

v1::LocalComputeResponse LocalCall::Declined() {
  v1::LocalComputeResponse response;
  response.set_declined(true);
  return response;
}

void LocalCall::Start(const v1::ComputeRequest& request) {
  bool started = false;
  Attempt([&] {
    if (!request.has_reply_to()) return;
    exchange_.Check(request, wire::Form::kWhole);
    if (!exchange_.TryAdmit()) return;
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
  if (response.ByteSizeLong() > kLargestAnswerBytes) {
    response = Declined();  // It is counted when it comes through gRPC.
  } else {
    exchange_.Record(error);
  }
  if (error) {
    facilities_.refusals.Record(*error, *exchange_.tenant(), exchange_.request_id());
    v1::LocalError& failure = *response.mutable_error();
    failure.set_code(CodeOf(error->reason()));
    failure.set_reason(Name(error->reason()));
    failure.set_message(error->what());
    if (const auto pushback = RetryPushback(error->reason()))
      failure.set_retry_pushback_ms(*pushback);
  }
  const Admission::Seat seat = std::move(seat_);
  answer_(response);
}

}  // namespace linalgd
