// Puts the elements of a request's operands in their places. `places` has one for each Value.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <unordered_map>

#include "wire/request.h"

namespace linalgd::wire {

void CopyCord(const absl::Cord& cord, std::byte* place);

// Those that are in the message.
void CopyOperands(const Request& request, std::span<std::byte* const> places);

// Those that come in the chunks of a stream.
class ChunkReceiver {
 public:
  ChunkReceiver(const Request& request, std::span<std::byte* const> places);

  // Throws Error for a chunk that does not fit.
  void Take(const v1::Chunk& chunk);
  // How many of the request's first computations have all their operands. It is one more than all
  // of them once every operand is whole, those of uploads too.
  size_t supplied() const { return supplied_ + (incomplete_ == 0 ? 1 : 0); }
  // Throws Error unless every operand is whole.
  void Finish() const;

 private:
  struct Progress {
    std::byte* place;
    int64_t expected;
    int64_t received = 0;
  };

  bool IsWhole(int value) const;
  void CountSupplied();

  const Request& request_;
  size_t supplied_ = 0;
  size_t incomplete_ = 0;  // Of the operands.
  std::unordered_map<std::string_view, Progress> operands_;
};

}  // namespace linalgd::wire
