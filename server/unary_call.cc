#include "server/unary_call.h"

#include <thread>

#include "server/parse.h"

namespace linalgd {

void UnaryCall::Start(const std::function<void()>& authenticate) {
  self_ = shared_from_this();
  if (!Try(authenticate)) return;
  exchange_.ExpectMessage(facilities_.limits.max_message_bytes);
  // gRPC holds this back until the handler returns, so it cannot end before the next line.
  StartRead(&bytes_);
  facilities_.intake.Begin(self_);
}

void UnaryCall::TurnAway(const Error& error) { Finish(conclude_(exchange_, error)); }

void UnaryCall::OnReadDone(bool came) {
  if (facilities_.intake.End(*this)) Try([&] { Admit(came); });
}

void UnaryCall::Admit(bool came) {
  exchange_.EndMessage();
  if (!came) throw exchange_.WhyGone();
  const auto length = static_cast<int64_t>(bytes_.Length());
  request_ = Parse<v1::ComputeRequest>(bytes_);
  exchange_.Check(request_, wire::Form::kWhole);
  if (exchange_.TryAdmit()) {
    Submit();
    return;
  }
  std::thread([self = self_, parked = facilities_.intake.Park(length)] {
    if (self->Try([&] { self->exchange_.Admit(); })) self->Submit();
  }).detach();
}

void UnaryCall::Submit() {
  request_ = {};  // Its bytes count against gRPC's memory.
  const auto answer = [self = shared_from_this()](const Outcome& outcome) {
    self->Answer(outcome);
  };
  if (Try([&] { id_ = exchange_.Submit(answer); }) && cancelled_) OnCancel();
}

void UnaryCall::Answer(const Outcome& outcome) {
  if (!Try([&] { exchange_.Reply(outcome, response_); })) return;
  StartWriteAndFinish(&response_, {}, conclude_(exchange_, std::nullopt));
}

bool UnaryCall::Try(const std::function<void()>& step) {
  const std::optional<Error> error = Attempt(step);
  if (error) TurnAway(*error);
  return !error;
}

void UnaryCall::OnDone() {
  exchange_.End();
  response_ = {};  // It points into the arena.
  self_.reset();
}

void UnaryCall::OnCancel() {
  cancelled_ = true;
  if (const CallId id = id_) facilities_.engine.Cancel(id, exchange_.WhyGone());
}

}  // namespace linalgd
