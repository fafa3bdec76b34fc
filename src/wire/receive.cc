#include "wire/receive.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.h"

namespace linalgd::wire {
namespace {

static_assert(std::endian::native == std::endian::little, "`data` is copied as it comes");

template <class T>
void CopyValues(const v1::Tensor& tensor, std::byte* place) {
  std::ranges::transform(tensor.values(), reinterpret_cast<T*>(place),
                         [](double value) { return static_cast<T>(value); });
}

}  // namespace

void CopyCord(const absl::Cord& cord, std::byte* place) {
  for (const std::string_view chunk : cord.Chunks()) {
    std::memcpy(place, chunk.data(), chunk.size());
    place += chunk.size();
  }
}

void CopyOperands(const Request& request, std::span<std::byte* const> places) {
  for (size_t index = 0; index < places.size(); ++index) {
    const Value& value = request.values[index];
    if (value.source != Source::kMessage) continue;
    const v1::Tensor& tensor = *value.message;
    const DType number = RealOf(value.dtype);
    if (tensor.values().empty()) {
      CopyCord(tensor.data(), places[index]);
    } else if (number == DType::kFloat64) {
      CopyValues<double>(tensor, places[index]);
    } else if (number == DType::kFloat32) {
      CopyValues<float>(tensor, places[index]);
    } else {
      CopyValues<int32_t>(tensor, places[index]);
    }
  }
}

ChunkReceiver::ChunkReceiver(const Request& request, std::span<std::byte* const> places)
    : request_(request) {
  for (size_t index = 0; index < places.size(); ++index) {
    const Value& value = request.values[index];
    if (value.source == Source::kComputed) continue;
    operands_.emplace(value.name,
                      Progress{places[index], value.source == Source::kChunks ? value.bytes : 0});
  }
  CountSupplied();
}

bool ChunkReceiver::IsWhole(int value) const {
  if (value < 0 || request_.values[value].source != Source::kChunks) return true;
  const Progress& progress = operands_.at(request_.values[value].name);
  return progress.received == progress.expected;
}

void ChunkReceiver::CountSupplied() {
  while (supplied_ < request_.computations.size() &&
         std::ranges::all_of(
             request_.computations[supplied_].values, [&](int value) { return IsWhole(value); })) {
    ++supplied_;
  }
}

void ChunkReceiver::Take(const v1::Chunk& chunk) {
  const auto found = operands_.find(chunk.name());
  if (found == operands_.end()) {
    Reject(request_.operation, ": a chunk names ", Excerpt(chunk.name()), ", which is no operand");
  }
  auto& [place, expected, received] = found->second;
  const auto size = static_cast<int64_t>(chunk.data().size());
  if (size > expected - received) {
    Reject(request_.operation, ": `", chunk.name(), "` has got ", received + size,
           " bytes in chunks; expected ", expected);
  }
  CopyCord(chunk.data(), place + received);
  received += size;
  if (received == expected) CountSupplied();
}

void ChunkReceiver::Finish() const {
  for (const Value& value : request_.values) {
    if (value.source != Source::kChunks) continue;
    const int64_t received = operands_.at(value.name).received;
    if (received == value.bytes) continue;
    Reject(request_.operation, ": the stream ended when `", value.name, "` had ", received,
           " bytes; expected ", value.bytes);
  }
}

}  // namespace linalgd::wire
