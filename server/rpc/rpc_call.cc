#include "server/rpc/rpc_call.h"

#include <algorithm>

#include "server/rpc/metadata.h"

namespace linalgd {

RpcCall::RpcCall(const Services& services, Transport transport, grpc::ServerContextBase& context,
                 const TenantPtr& tenant, Conclude conclude)
    : services_(services),
      transport_(transport),
      context_(context),
      exchange_(services, {tenant, DeadlineOf(context), HeaderOf(context, "x-request-id"),
                           HeaderOf(context, "x-call-group")}),
      conclude_(std::move(conclude)) {}

void RpcCall::Start(const std::optional<Error>& refusal) {
  self_ = shared_from_this();
  if (refusal) {
    Close(refusal);
    return;
  }
  ExpectBytes(first_message_bytes());
  // gRPC holds this back until the handler returns, so it cannot end before the next line.
  StartRead(&first_);
  transport_.intake.Begin(self_);
}

void RpcCall::Close(const std::optional<Error>& error) {
  const grpc::Status status = conclude_(exchange_, error);
  End();
  Finish(status);
}

void RpcCall::OnReadDone(bool came) {
  if (transport_.intake.End(*this)) Try([&] { Admit(came); });
}

void RpcCall::Admit(bool came) {
  EndReading();
  if (!came) Reject("the call ended before its first message, which for a stream is a `header`");
  const auto length = static_cast<int64_t>(first_.Length());
  Check(first_);
  if (exchange_.TryAdmit()) {
    OnAdmitted();
    return;
  }
  const int64_t ahead = std::min<int64_t>(exchange_.chunked_bytes(), Limits::kStreamWindow);
  const std::shared_ptr<RpcCall> self = shared_from_this();
  exchange_.Wait(length + ahead, [self](const std::function<void()>& admit) {
    self->Try([&] {
      if (self->cancelled_) throw self->exchange_.WhyGone();
      admit();
      self->OnAdmitted();
    });
  });
  if (cancelled_) OnCancel();
}

void RpcCall::ExpectBytes(int64_t bytes) {
  if (!transfer_) transfer_.emplace(transport_.watchdog, context_, exchange_.tenant());
  transfer_->Expect(bytes);
}

void RpcCall::EndReading() {
  if (transfer_) transfer_->Pause();
  if ((transfer_ && transfer_->stalled()) || context_.IsCancelled()) throw WhyBroken();
}

Error RpcCall::WhyBroken() const {
  return transfer_ && transfer_->stalled() ? Watchdog::Stalled() : exchange_.WhyGone();
}

void RpcCall::End() {
  transfer_.reset();
  exchange_.End();
}

void RpcCall::Submit(size_t supplied) {
  const std::shared_ptr<RpcCall> self = shared_from_this();
  exchange_.Submit([self](const Outcome& outcome) { self->Try([&] { self->Answer(outcome); }); },
                   supplied);
  if (cancelled_) OnCancel();
}

bool RpcCall::Try(const std::function<void()>& step) {
  const std::optional<Error> error = Attempt(step);
  if (error) Close(error);
  return !error;
}

void RpcCall::OnDone() {
  End();
  DropReply();
  self_.reset();
}

void RpcCall::OnCancel() {
  cancelled_ = true;
  exchange_.Cancel(exchange_.WhyGone());
}

}  // namespace linalgd
