#include "server/rpc/stream_call.h"

#include "server/rpc/parse.h"

namespace linalgd {

void StreamCall::Check(grpc::ByteBuffer& bytes) {
  header_ =
      Parse<v1::ComputeStreamRequest>(bytes, std::bind_front(&Exchange::ExpectSteps, &exchange()));
  exchange().Label(header_.header());
  wire::RefuseUnknown(header_);
  if (!header_.has_header()) Reject("a stream must start with a `header`");
  exchange().Check(header_.header(), wire::Form::kStreamHeader);
}

void StreamCall::OnAdmitted() {
  header_ = {};  // It may hold operands, which count against gRPC's memory.
  receiver_ = exchange().MakeReceiver();
  ExpectBytes(wire::kChunkBytes / 16);
  Submit(receiver_->supplied());
  StartRead(&incoming_);
}

void StreamCall::OnReadDone(bool came) {
  if (!receiver_) {
    RpcCall::OnReadDone(came);
    return;
  }
  const std::optional<Error> error = Attempt([&] { came ? TakeChunk() : EndChunks(); });
  if (came && !error) {
    StartRead(&incoming_);
    return;
  }
  broken_ = error;
  if (error) exchange().Cancel(*error);
  Try([&] { ReplyIfLast(); });
}

void StreamCall::TakeChunk() {
  static constexpr std::string_view kOnlyChunks =
      "after its `header`, a stream must have only chunks";
  const auto message = Parse<v1::ComputeStreamRequest>(incoming_, [](int steps) {
    if (steps > 0) Reject(kOnlyChunks);
  });
  wire::RefuseUnknown(message);
  if (!message.has_chunk()) Reject(kOnlyChunks);
  const size_t supplied = receiver_->supplied();
  receiver_->Take(message.chunk());
  if (receiver_->supplied() > supplied) exchange().Supply(receiver_->supplied());
  ExpectBytes(static_cast<int64_t>(message.chunk().data().size()));
}

void StreamCall::EndChunks() {
  EndReading();
  receiver_->Finish();
  exchange().EndReceiving();
}

void StreamCall::Answer(const Outcome& outcome) {
  outcome_ = outcome;
  ReplyIfLast();
}

void StreamCall::ReplyIfLast() {
  if (--awaited_ > 0) return;
  if (broken_) throw Error(*broken_);
  unsent_ = exchange().BeginReply(outcome_, *outgoing_.mutable_header());
  ExpectBytes(static_cast<int64_t>(outgoing_.ByteSizeLong()));
  StartWrite(&outgoing_);
}

void StreamCall::OnWriteDone(bool left) {
  Try([&] {
    if (!left) {
      exchange().AbandonReply();
      throw WhyBroken();
    }
    WriteNext();
  });
}

void StreamCall::WriteNext() {
  while (!unsent_.empty() && unsent_.front().bytes.empty()) unsent_.pop_front();
  if (unsent_.empty()) {
    exchange().EndReply();
    Close(std::nullopt);
    return;
  }
  v1::Chunk& chunk = *outgoing_.mutable_chunk();
  wire::TakeChunk(unsent_.front(), limits().max_message_bytes, chunk);
  ExpectBytes(static_cast<int64_t>(chunk.data().size()));
  StartWrite(&outgoing_);
}

void StreamCall::DropReply() {
  outgoing_ = {};
  unsent_.clear();
}

}  // namespace linalgd
