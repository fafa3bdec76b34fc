#pragma once

#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "server/call/exchange.h"
#include "server/rpc/intake.h"
#include "server/rpc/watchdog.h"

namespace linalgd {

// What watches the bytes of all RPCs.
struct Transport {
  Watchdog& watchdog;
  Intake& intake;
};

// An RPC that computes, on gRPC's callback API: it reads a first message, is admitted and is
// submitted. It has no thread of its own, since for a small call
// each hand-off between threads costs more than the computing.
// A unary RPC is served as a stream too, which is the same on the wire, because gRPC reads a unary
// message before the handler learns of the call.
class RpcCall : public grpc::ServerBidiReactor<grpc::ByteBuffer, google::protobuf::MessageLite>,
                public Intake::Reader,
                public std::enable_shared_from_this<RpcCall> {
 public:
  // Turns the end of the call into its status.
  using Conclude = std::function<grpc::Status(const Exchange&, const std::optional<Error>&)>;

  RpcCall(const Services& services, Transport transport, grpc::ServerContextBase& context,
          const TenantPtr& tenant, Conclude conclude);

  // With a `refusal` it ends at once. The call then owns itself until it is done.
  void Start(const std::optional<Error>& refusal);

 protected:
  // What an RPC does at each stage. These may throw Error, but not once they have started a read
  // or a write. After Submit(), the call must not end before Answer() has come.
  virtual int64_t first_message_bytes() const { return services_.limits.max_message_bytes; }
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

  // While the client is to send or to take so many bytes, it is watched.
  void ExpectBytes(int64_t bytes);
  // Throws Error if the client has stalled or gone.
  void EndReading();
  // For a client that has.
  Error WhyBroken() const;
  // Lets go of the seat, the memory and the watch.
  void End();

  const Limits& limits() const { return services_.limits; }
  Exchange& exchange() { return exchange_; }

 private:
  void TurnAway(const Error& error) override { Close(error); }
  const Tenant& tenant() const override { return *exchange_.tenant(); }
  void Admit(bool came);
  void OnCancel() override;
  void OnDone() override;

  const Services& services_;
  const Transport transport_;
  grpc::ServerContextBase& context_;
  Exchange exchange_;
  std::optional<Transfer> transfer_;
  grpc::ByteBuffer first_;
  Conclude conclude_;
  std::shared_ptr<RpcCall> self_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace linalgd
