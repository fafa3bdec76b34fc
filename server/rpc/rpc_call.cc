#include "server/rpc/rpc_call.h"

#include <algorithm>
#include <thread>

namespace linalgd {

void RpcCall::Start(const std::function<void()>& authorize) {
  self_ = shared_from_this();
  if (!Try(authorize)) return;
  exchange_.ExpectBytes(first_message_bytes());
  // gRPC holds this back until the handler returns, so it cannot end before the next line.
  StartRead(&first_);
  facilities_.intake.Begin(self_);
}

void RpcCall::Close(const std::optional<Error>& error) {
  const grpc::Status status = conclude_(exchange_, error);
  exchange_.End();
  Finish(status);
}

void RpcCall::OnReadDone(bool came) {
  if (facilities_.intake.End(*this)) Try([&] { Admit(came); });
}

void RpcCall::Admit(bool came) {
  exchange_.EndReading();
  if (!came) Reject("the call ended before its first message, which for a stream is a `header`");
  const auto length = static_cast<int64_t>(first_.Length());
  Check(first_);
  if (exchange_.TryAdmit()) {
    OnAdmitted();
    return;
  }
  const int64_t ahead = std::min<int64_t>(exchange_.chunked_bytes(), Limits::kStreamWindow);
  std::thread([self = self_, parked = facilities_.intake.Park(length + ahead)] {
    self->Try([&] {
      self->exchange_.Admit();
      self->OnAdmitted();
    });
  }).detach();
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
  exchange_.End();
  DropReply();
  self_.reset();
}

void RpcCall::OnCancel() {
  cancelled_ = true;
  exchange_.Cancel(exchange_.WhyGone());
}

}  // namespace linalgd
