// From a ComputeRequest to a plan. Fields are matched to operands and options by their names, so a
// new operation needs no code here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "linalgd/v1/compute.pb.h"
#include "ops/plan.h"

namespace linalgd::wire {

enum class Form : uint8_t {
  kWhole,
  kStreamHeader,  // Operands without `data`, `values` or `shared` follow in chunks.
};

struct Request {
  Plan plan;
  // The operands whose elements are in the message, which must outlive this.
  std::array<const v1::Tensor*, kMaxOperands> inline_operands{};
  bool reply_in_values = false;

  // The tensors that lie in a client's buffers. Outputs are all there, or none is.
  struct Shared {
    std::string buffer;
    int64_t offset = 0;
  };
  PerTensor<std::optional<Shared>> shared;
};

// The operation's name, or "unknown": never a caller's text.
std::string_view OperationName(const v1::ComputeRequest& message);

// Checks everything, and allocates no tensor. Throws Error.
Request Decode(const v1::ComputeRequest& message, Form form);

// Throws Error if the message, or one inside it, has a field or an enum value that we do not know.
void RefuseUnknown(const google::protobuf::Message& message);

// Copies the inline operands to their places.
void CopyOperands(const Request& request, const std::array<std::byte*, kMaxOperands>& places);

// Puts the chunks of a stream in their places.
class ChunkReceiver {
 public:
  ChunkReceiver(const Request& request, const std::array<std::byte*, kMaxOperands>& places);

  // Throws Error for a chunk that does not fit.
  void Take(const v1::Chunk& chunk);
  // Throws Error unless every operand is whole.
  void Finish() const;

 private:
  const Plan& plan_;
  std::array<std::byte*, kMaxOperands> places_;
  std::array<int64_t, kMaxOperands> expected_{};
  std::array<int64_t, kMaxOperands> received_{};
};

}  // namespace linalgd::wire
