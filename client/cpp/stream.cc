#include "client/cpp/stream.h"

namespace linalgd::detail {

// With a reason, so that it is not taken for a broken connection and retried.
void RefuseReply() {
  throw RpcError({grpc::INTERNAL, "the server's reply does not fit the request"}, "INTERNAL");
}

grpc::Status ExchangeStream(Stub& stub, const Scope& scope, grpc::ClientContext& context,
                            const Outgoing& request,
                            const std::function<Receiver(const v1::ComputeResponse&)>& expect) {
  const auto stream = stub.ComputeStream(&context);
  v1::ComputeStreamRequest message;
  *message.mutable_header() = request.header;
  // A write fails when the server has answered early, and Finish() then says why.
  bool open = stream->Write(message);
  for (wire::Streamed operand : request.operands) {
    while (open && !operand.bytes.empty()) {
      wire::TakeChunk(operand, request.max_message_bytes, *message.mutable_chunk());
      scope.Transferred(message.chunk().data().size());
      open = stream->Write(message);
    }
  }
  stream->WritesDone();

  v1::ComputeStreamResponse first;
  if (!stream->Read(&first)) {
    grpc::Status status = stream->Finish();
    if (status.ok()) RefuseReply();
    return status;
  }
  Receiver receiver = expect(first.header());
  bool fits = first.has_header();
  for (v1::ComputeStreamResponse next; stream->Read(&next);) {
    fits &= receiver.Take(next.chunk().name(), next.chunk().data());
    scope.Transferred(next.chunk().data().size());
  }
  grpc::Status status = stream->Finish();
  if (status.ok() && (!fits || !receiver.whole())) RefuseReply();
  return status;
}

}  // namespace linalgd::detail
