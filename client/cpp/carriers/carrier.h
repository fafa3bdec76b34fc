// The ways in which a request reaches a server. One may stand in for another.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "client/cpp/scope.h"
#include "wire/receive.h"
#include "wire/reply.h"

namespace linalgd::detail {

// It has a reason, so that it is not taken for a broken connection and retried.
[[noreturn]] inline void RefuseReply() {
  throw RpcError({grpc::INTERNAL, "the server's reply does not fit the request"}, "INTERNAL");
}

// Puts the bytes of one reply in their places, and refuses a reply that has too many or too few.
class Receiver {
 public:
  // `first` are the bytes that have come already.
  void Await(std::string name, std::span<std::byte> place, const absl::Cord& first) {
    Fill(place, first);
    if (!place.empty()) missing_.emplace(std::move(name), place);
  }
  void Take(const v1::Chunk& chunk) { Fill(missing_[chunk.name()], chunk.data()); }
  void Finish() const {
    for (const auto& [name, place] : missing_) {
      if (!place.empty()) RefuseReply();
    }
  }

 private:
  static void Fill(std::span<std::byte>& place, const absl::Cord& bytes) {
    if (bytes.size() > place.size()) RefuseReply();
    wire::CopyCord(bytes, place.data());
    place = place.subspan(bytes.size());
  }

  std::map<std::string, std::span<std::byte>> missing_;
};

// One attempt at one part of a call.
struct Parcel {
  const v1::ComputeRequest& request;
  bool is_small;  // The request has all its elements, and the reply fits one message too.
  std::span<const wire::Streamed> chunked;  // The operands of any other.
  int64_t reply_bytes;                      // Of outputs and `info`, at most.
  const std::string& group;                 // The token of a call that is cut.
  const v1::Limits& limits;
  // It must be given the reply, once, and says where the chunks go.
  std::function<Receiver(const v1::ComputeResponse&)> expect;
};

// Returns the reply, or nothing to leave the parcel to the next carrier. Throws RpcError.
using Carrier = std::function<std::optional<v1::ComputeResponse>(Scope&, const Parcel&)>;

// Takes any parcel: a small one as a unary RPC, and another as a stream.
v1::ComputeResponse CarryByRpc(Stub& stub, Scope& scope, const Parcel& parcel);

}  // namespace linalgd::detail
