#pragma once

#include <absl/strings/cord.h>

#include <map>
#include <span>
#include <string>

#include "linalgd/client.h"
#include "wire/receive.h"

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

}  // namespace linalgd::detail
