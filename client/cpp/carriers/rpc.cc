#include "client/cpp/carriers/carrier.h"

namespace linalgd::detail {

v1::ComputeResponse CarryByRpc(Stub& stub, Scope& scope, const Parcel& parcel) {
  if (parcel.is_small) {
    v1::ComputeResponse reply = scope.Ask(stub, &Stub::Compute, parcel.request, parcel.group);
    parcel.expect(reply).Finish();
    return reply;
  }
  v1::ComputeStreamResponse first;
  Receiver receiver;
  scope.Rpc(parcel.group, [&](grpc::ClientContext& context) {
    const auto stream = stub.ComputeStream(&context);
    v1::ComputeStreamRequest message;
    *message.mutable_header() = parcel.request;
    // A write fails when the server has answered early, and Finish() then says why.
    bool open = stream->Write(message);
    for (wire::Streamed operand : parcel.chunked) {
      while (open && !operand.bytes.empty()) {
        wire::TakeChunk(operand, parcel.limits.max_message_bytes(), *message.mutable_chunk());
        scope.Transferred(message.chunk().data().size());
        open = stream->Write(message);
      }
    }
    stream->WritesDone();
    if (!stream->Read(&first)) return stream->Finish();
    receiver = parcel.expect(first.header());
    for (v1::ComputeStreamResponse next; stream->Read(&next);) {
      receiver.Take(next.chunk());
      scope.Transferred(next.chunk().data().size());
    }
    return stream->Finish();
  });
  if (!first.has_header()) RefuseReply();
  receiver.Finish();
  return std::move(*first.mutable_header());
}

}  // namespace linalgd::detail
