#include "client/cpp/exchange.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <thread>

#include "client/cpp/assembly.h"
#include "client/cpp/parts.h"
#include "client/cpp/stream.h"
#include "core/secrets.h"

namespace linalgd::detail {
namespace {

// A larger part goes by stream, which gRPC moves faster.
constexpr int64_t kLargestUnaryBytes = int64_t{256} << 10;
// While one part of a connection is on the wire, another is computed and a third comes back.
constexpr int64_t kLanesPerConnection = 3;

class Exchange {
 public:
  Exchange(Connections& connections, Scope& scope, const Request& request, bool verify)
      : connections_(connections),
        scope_(scope),
        parts_(request, verify),
        assembly_(parts_.plan()) {}

  Result Run() && {
    const v1::Limits limits = connections_.Limits(scope_);
    parts_.FitTo(limits);
    max_message_bytes_ = limits.max_message_bytes();
    if (parts_.is_cut()) group_ = absl::BytesToHexString(NewSecret());
    {
      const int64_t lanes =
          std::min(parts_.useful_lanes(), kLanesPerConnection * connections_.bulk_count());
      std::vector<std::jthread> others;
      while (std::ssize(others) + 1 < lanes) others.emplace_back([this] { Lane(); });
      Lane();
    }
    if (error_) std::rethrow_exception(error_);
    return std::move(assembly_).Finish();
  }

 private:
  void Lane() {
    try {
      const bool small =
          parts_.part_bytes() <= std::min(kLargestUnaryBytes, max_message_bytes_ / 2);
      const std::shared_ptr<Stub> quick = small ? connections_.ForSmallCall() : nullptr;
      Stub& stub = small ? *quick : connections_.ForBulk();
      while (std::optional<Part> part = NextPart()) {
        const auto rpc = [&](grpc::ClientContext& context) {
          if (!group_.empty()) context.AddMetadata("x-call-group", group_);
          return small ? SendUnary(stub, context, *part) : SendStream(stub, context, *part);
        };
        connections_.Send(scope_, rpc, true);
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
      scope_.Cancel();
    }
  }

  std::optional<Part> NextPart() {
    const std::scoped_lock lock(mutex_);
    return error_ ? std::nullopt : parts_.Next();
  }

  std::span<const std::byte> BytesOf(const Part& part, int operand) const {
    return parts_.operand(operand).bytes().subspan(part.piece.offsets.at(operand),
                                                   part.piece.problem.BytesOf(operand));
  }

  grpc::Status SendUnary(Stub& stub, grpc::ClientContext& context, Part& part) {
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (!parts_.operand(operand)) continue;
      OperandIn(part.header, parts_.plan().NameOf(operand))
          .set_data(wire::ToCord(BytesOf(part, operand), nullptr));
    }
    v1::ComputeResponse reply;
    grpc::Status status = stub.Compute(&context, part.header, &reply);
    if (!status.ok()) return status;
    Receiver receiver = assembly_.Expect(part, reply);
    for (const auto& [name, tensor] : reply.outputs()) receiver.Take(name, tensor.data());
    receiver.Take("info", reply.info().data());
    if (!receiver.whole()) RefuseReply();
    assembly_.Count(part, reply);
    scope_.Transferred(part.piece.problem.bytes());
    return status;
  }

  grpc::Status SendStream(Stub& stub, grpc::ClientContext& context, const Part& part) {
    std::vector<wire::Streamed> operands;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (!parts_.operand(operand)) continue;
      operands.push_back({std::string(parts_.plan().NameOf(operand)), BytesOf(part, operand),
                          parts_.operand(operand).owner()});
    }
    v1::ComputeResponse reply;
    grpc::Status status =
        ExchangeStream(stub, scope_, context, {part.header, operands, max_message_bytes_},
                       [&](const v1::ComputeResponse& header) {
                         reply = header;
                         return assembly_.Expect(part, reply);
                       });
    if (status.ok()) assembly_.Count(part, reply);
    return status;
  }

  Connections& connections_;
  Scope& scope_;
  Parts parts_;
  Assembly assembly_;
  int64_t max_message_bytes_ = 0;
  std::string group_;  // Tells the server that the parts are one call.
  std::mutex mutex_;   // Guards `parts_.Next()`, and the next.
  std::exception_ptr error_;
};

}  // namespace

Result RunParts(Connections& connections, Scope& scope, const Request& request, bool verify) {
  try {
    return Exchange(connections, scope, request, verify).Run();
  } catch (const RpcError& error) {
    // The server may have come back with lower limits than those that the call was cut to.
    if (error.code() == grpc::RESOURCE_EXHAUSTED) connections.ForgetLimits();
    throw;
  }
}

}  // namespace linalgd::detail
