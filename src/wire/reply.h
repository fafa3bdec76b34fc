// From a finished call to a ComputeResponse.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "linalgd/v1/compute.pb.h"
#include "wire/request.h"

namespace linalgd::wire {

inline constexpr int kFailuresSpeltOut = 8;
inline constexpr int64_t kChunkBytes = int64_t{1} << 20;

// How many matrices had each Cause.
using Tally = std::array<int64_t, kCauseNames.size()>;

// A tensor of a reply whose elements have yet to be written.
struct Payload {
  std::string name;
  int value;
  DType dtype;
  std::span<const std::byte> bytes;
  v1::Tensor* tensor;
};

// One whose handle has yet to be written.
struct Kept {
  const Output* output;
  v1::Tensor* tensor;
};

struct Reply {
  std::vector<Tally> tallies;  // For each step.
  std::vector<Payload> payloads;
  std::vector<Kept> kept;
};

// Fills in the failures, and each tensor's dtype and shape. An output in shared memory gets its
// place, and is no payload. `places` has one for each Value. Throws Error for an impossible `info`.
Reply Describe(const Request& request, std::span<std::byte* const> places,
               v1::ComputeResponse& message);

void WriteValues(const Payload& payload);

// The bytes as a Cord. With an `owner` it points into them and keeps that alive; else it is a copy.
absl::Cord ToCord(std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

struct Streamed {
  std::string name;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // As for ToCord.
};

// Moves the first of a tensor's bytes to `chunk`.
void TakeChunk(Streamed& tensor, int64_t max_message_bytes, v1::Chunk& chunk);

// The size of a reply's outputs on the wire. The whole message is somewhat larger.
int64_t OutputBytes(const Request& request, bool in_values);

}  // namespace linalgd::wire
