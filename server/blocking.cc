// The part of an exchange that runs on a thread of gRPC's synchronous API: a stream, above all.
#include <algorithm>
#include <future>

#include "server/exchange.h"
#include "server/parse.h"
#include "wire/receive.h"

namespace linalgd {

void Exchange::RunUnary(const v1::ComputeRequest& message, v1::ComputeResponse& response) {
  Check(message, wire::Form::kWhole);
  Admit();
  Reply(Await(), response);
}

void Exchange::RunStream(Stream& stream) {
  seat_ = facilities_.admission.TakeSeat();
  {
    grpc::ByteBuffer bytes;
    ExpectMessage(0);
    const bool came = stream.Read(&bytes);
    EndMessage();
    const auto first = came ? Parse<v1::ComputeStreamRequest>(bytes) : v1::ComputeStreamRequest();
    op_ = wire::OperationName(first.header());
    wire::RefuseUnknown(first);
    if (!first.has_header()) Reject("a stream must start with a `header`");
    Check(first.header(), wire::Form::kStreamHeader);
    Admit();
    ReceiveChunks(stream);
  }
  try {
    SendReply(stream, Await());
  } catch (...) {
    if (promise_) facilities_.admission.residents().Revoke(*promise_);
    throw;
  }
}

void Exchange::ReceiveChunks(Stream& stream) {
  wire::ChunkReceiver receiver(request_, addresses());
  transfer().Expect(wire::kChunkBytes / 16);
  for (grpc::ByteBuffer bytes; stream.Read(&bytes);) {
    const auto message = Parse<v1::ComputeStreamRequest>(bytes);
    wire::RefuseUnknown(message);
    if (!message.has_chunk()) Reject("after its `header`, a stream must have only chunks");
    receiver.Take(message.chunk());
    transfer().Expect(static_cast<int64_t>(message.chunk().data().size()));
  }
  transfer().Pause();
  ThrowIfGone();
  receiver.Finish();
}

Outcome Exchange::Await() {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> future = promise->get_future();
  const CallId id = Launch([promise](Outcome outcome) { promise->set_value(std::move(outcome)); });
  while (future.wait_for(kCancellationPoll) != std::future_status::ready) {
    if (context_->IsCancelled()) facilities_.engine.Cancel(id, WhyGone());
  }
  return future.get();
}

void Exchange::SendReply(Stream& stream, const Outcome& outcome) {
  v1::ComputeStreamResponse header;
  const wire::Reply reply = Describe(outcome, *header.mutable_header());
  if (request_.reply_in_values) std::ranges::for_each(reply.payloads, wire::WriteValues);
  const auto header_bytes = static_cast<int64_t>(header.ByteSizeLong());
  CheckReplySize(header_bytes);
  Keep(reply);
  transfer().Expect(header_bytes);
  if (!stream.Write(header)) ThrowIfGone();
  if (!request_.reply_in_values) {
    for (const wire::Payload& payload : reply.payloads) SendChunks(stream, payload);
  }
  EndStage(Stage::kReply);
}

void Exchange::SendChunks(Stream& stream, const wire::Payload& payload) {
  v1::ComputeStreamResponse message;
  const auto write = [&] {
    transfer().Expect(static_cast<int64_t>(message.chunk().data().size()));
    return stream.Write(message);
  };
  if (!wire::WriteChunks({payload.name, payload.bytes, places_[payload.value].region},
                         facilities_.limits.max_message_bytes, *message.mutable_chunk(), write)) {
    ThrowIfGone();
    Fail(Reason::kCancelled, "the client has gone");
  }
}

}  // namespace linalgd
