#include "server/unary_call.h"

#include <grpc/event_engine/event_engine.h>

#include <thread>

namespace linalgd {

void Post(std::function<void()> task) {
  // Never destroyed, since its threads may still run while the process exits.
  static const auto* const kThreads =
      new std::shared_ptr(grpc_event_engine::experimental::GetDefaultEventEngine());
  (*kThreads)->Run(std::move(task));
}

void UnaryCall::Start(const std::function<v1::ComputeRequest()>& read) {
  self_ = shared_from_this();
  bool admitted = false;
  const bool goes_on = Try([&] {
    request_ = read();
    exchange_.Check(request_, wire::Form::kWhole);
    admitted = exchange_.TryAdmit();
    if (admitted) return;
    std::thread([self = self_] {
      if (self->Try([&] { self->exchange_.Admit(); })) self->Submit();
    }).detach();
  });
  if (goes_on && admitted) Submit();
}

void UnaryCall::Submit() {
  request_ = {};  // Its bytes count against gRPC's memory.
  const auto answer = [self = shared_from_this()](Outcome outcome) {
    // This may be the engine's thread, which has no time for a large reply.
    if (self->exchange_.has_small_reply()) {
      self->Answer(outcome);
    } else {
      Post([self, outcome = std::move(outcome)] { self->Answer(outcome); });
    }
  };
  if (Try([&] { id_ = exchange_.Submit(answer); }) && cancelled_) OnCancel();
}

void UnaryCall::Answer(const Outcome& outcome) {
  if (Try([&] { exchange_.Reply(outcome, response_); })) Finish(conclude_(exchange_, std::nullopt));
}

bool UnaryCall::Try(const std::function<void()>& step) {
  const std::optional<Error> error = Attempt(step);
  if (error) Finish(conclude_(exchange_, error));
  return !error;
}

void UnaryCall::OnDone() {
  exchange_.End();
  self_.reset();
}

void UnaryCall::OnCancel() {
  cancelled_ = true;
  if (const CallId id = id_) engine_.Cancel(id, exchange_.WhyGone());
}

}  // namespace linalgd
