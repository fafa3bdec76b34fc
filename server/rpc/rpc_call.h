#pragma once

#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "server/call/exchange.h"

namespace linalgd {

// An RPC that computes, on gRPC's callback API: it reads a first message, is admitted and is
// submitted. It has no thread of its own unless it must wait for memory, since for a small call
// each hand-off between threads costs more than the computing.
// A unary RPC is served as a stream too, which is the same on the wire, because gRPC reads a unary
// message before the handler learns of the call.
class RpcCall : public grpc::ServerBidiReactor<grpc::ByteBuffer, google::protobuf::MessageLite>,
                public Intake::Reader,
                public std::enable_shared_from_this<RpcCall> {
 public:
  // Turns the end of the call into its status.
  using Conclude = std::function<grpc::Status(const Exchange&, const std::optional<Error>&)>;

  RpcCall(const Facilities& facilities, grpc::ServerContextBase& context, Conclude conclude)
      : facilities_(facilities), exchange_(facilities, context), conclude_(std::move(conclude)) {}

  // `authorize` may throw Error. The call then owns itself until it is done.
  void Start(const std::function<void()>& authorize);

 protected:
  // What an RPC does at each stage. These may throw Error, but not once they have started a read
  // or a write. After Submit(), the call must not end before Answer() has come.
  virtual int64_t first_message_bytes() const { return facilities_.limits.max_message_bytes; }
  // Parses the first message, and has the exchange check it.
  virtual void Check(grpc::ByteBuffer& bytes) = 0;
  // The first message is needed no more. This leads to Submit().
  virtual void OnAdmitted() = 0;
  virtual void Answer(const Outcome& outcome) = 0;
  // Drops what points into the arena.
  virtual void DropReply() = 0;

  void OnReadDone(bool came) override;

  void Submit(size_t supplied = Exchange::kAll);
  // Ends the call if `step` throws, and returns whether it goes on.
  bool Try(const std::function<void()>& step);
  // Counts the call, lets go of what it holds, and sends its status.
  void Close(const std::optional<Error>& error);
  // Only counts it, for a status that leaves with the reply.
  grpc::Status Succeed() const { return conclude_(exchange_, std::nullopt); }

  const Limits& limits() const { return facilities_.limits; }
  Exchange& exchange() { return exchange_; }

 private:
  void TurnAway(const Error& error) override { Close(error); }
  void Admit(bool came);
  void OnCancel() override;
  void OnDone() override;

  const Facilities& facilities_;
  Exchange exchange_;
  grpc::ByteBuffer first_;
  Conclude conclude_;
  std::shared_ptr<RpcCall> self_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace linalgd
