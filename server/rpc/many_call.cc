#include "server/rpc/many_call.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "server/call/packets.h"
#include "wire/lengths.h"

namespace linalgd {

CallAmongMany::CallAmongMany(const Services& services, const TenantPtr& tenant,
                             Time stream_deadline, const v1::ManyCall& call, Answer answer)
    : services_(services),
      exchange_(services, {tenant, std::min(stream_deadline, DeadlineIn(call)), call.request_id(),
                           call.call_group(), services.limits.many_call_bytes()}),
      answer_(std::move(answer)) {
  message_.set_id(call.id());
}

void CallAmongMany::Start(const absl::Cord& bytes) {
  Try([&] {
    const auto length = static_cast<int64_t>(bytes.size());
    if (const int64_t most = services_.limits.many_call_bytes(); length > most) {
      Fail(Reason::kCallTooLarge, "the request has ", FormatBytes(length),
           ", but ComputeMany takes ", FormatBytes(most), "; use Compute");
    }
    if (length > wire::kMostFramingBytes) {
      google::protobuf::io::CordInputStream input(&bytes);
      exchange_.ExpectSteps(wire::CheckLengths(*v1::ComputeRequest::descriptor(), input));
    }
    if (!request_.ParseFromString(bytes)) Reject("`data` is not a valid ", request_.GetTypeName());
    exchange_.Check(request_, wire::Form::kOneMessage);
    if (exchange_.TryAdmit()) {
      Submit();
      return;
    }
    exchange_.Wait(length, [self = shared_from_this()](const std::function<void()>& admit) {
      self->Try([&] {
        if (self->cancelled_) throw self->exchange_.WhyGone();
        admit();
        self->Submit();
      });
    });
    if (cancelled_) Cancel();
  });
}

void CallAmongMany::Submit() {
  request_.Clear();
  exchange_.Submit([self = shared_from_this()](const Outcome& outcome) {
    self->Finish(Attempt([&] { self->exchange_.Reply(outcome, *self->message_.mutable_reply()); }));
  });
  if (cancelled_) Cancel();
}

void CallAmongMany::Cancel() {
  cancelled_ = true;
  exchange_.Cancel(exchange_.WhyGone());
}

void CallAmongMany::Try(const std::function<void()>& step) {
  if (const std::optional<Error> error = Attempt(step)) Finish(error);
}

void CallAmongMany::Finish(const std::optional<Error>& error) {
  Admission::Seat seat = error ? nullptr : exchange_.seat();
  exchange_.End();
  exchange_.Record(error);
  if (error) {
    services_.refusals.Record(*error, *exchange_.tenant(), exchange_.request_id());
    WriteError(*error, *message_.mutable_error());
  }
  std::exchange(answer_, nullptr)(std::move(message_), std::move(seat));
}

}  // namespace linalgd
