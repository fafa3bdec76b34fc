#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include "server/rpc/rpc_call.h"
#include "wire/receive.h"

namespace linalgd {

// ComputeStream. It is submitted before its chunks come, so that a pipeline's steps run while later
// operands travel. The reply waits for both the client's end and the outcome.
class StreamCall final : public RpcCall {
 public:
  using RpcCall::RpcCall;

 private:
  int64_t first_message_bytes() const override { return 0; }
  void Check(grpc::ByteBuffer& bytes) override;
  void OnAdmitted() override;
  void OnReadDone(bool came) override;
  void TakeChunk();
  void EndChunks();
  void Answer(const Outcome& outcome) override;
  void ReplyIfLast();
  void OnWriteDone(bool left) override;
  void WriteNext();
  void DropReply() override;

  v1::ComputeStreamRequest header_;
  std::unique_ptr<wire::ChunkReceiver> receiver_;  // From admission on.
  grpc::ByteBuffer incoming_;
  std::optional<Error> broken_;  // What ended the reading early.
  Outcome outcome_;
  std::atomic<int> awaited_ = 2;  // Of the reading's end and the outcome.
  v1::ComputeStreamResponse outgoing_;
  std::list<wire::Streamed> unsent_;
};

}  // namespace linalgd
