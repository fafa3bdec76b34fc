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
    const Binding& binding = request.bindings[index];
    if (binding.source != Source::kMessage) continue;
    const v1::Tensor& tensor = *binding.message;
    const DType number = RealOf(request.program->values[index].dtype);
    if (tensor.values().empty()) {
      CopyCord(tensor.data(), places[index]);
    } else {
      VisitPlain(number, [&]<class T>(T) { CopyValues<T>(tensor, places[index]); });
    }
  }
}

ChunkReceiver::ChunkReceiver(const Request& request, std::span<std::byte* const> places)
    : request_(request) {
  for (const Input& input : request.program->inputs) {
    const Value& value = request.program->values[input.value];
    const bool chunked = request.bindings[input.value].source == Source::kChunks;
    operands_.emplace(value.name, Progress{places[input.value], chunked ? value.bytes : 0});
    if (!IsWhole(input.value)) ++incomplete_;
  }
  CountSupplied();
}

bool ChunkReceiver::IsWhole(int value) const {
  if (value < 0 || request_.bindings[value].source != Source::kChunks) return true;
  const Progress& progress = operands_.at(request_.program->values[value].name);
  return progress.received == progress.expected;
}

void ChunkReceiver::CountSupplied() {
  while (supplied_ < request_.program->computations.size() &&
         std::ranges::all_of(
             request_.program->computations[supplied_].values,
             [&](int value) { return IsWhole(value); })) {
    ++supplied_;
  }
}

void ChunkReceiver::Take(const v1::Chunk& chunk) {
  const auto found = operands_.find(chunk.name());
  if (found == operands_.end()) {
    Reject(request_.program->operation, ": a chunk names ", Excerpt(chunk.name()),
           ", which is no operand");
  }
  auto& [place, expected, received] = found->second;
  const auto size = static_cast<int64_t>(chunk.data().size());
  if (size > expected - received) {
    Reject(request_.program->operation, ": `", chunk.name(), "` has got ", received + size,
           " bytes in chunks; expected ", expected);
  }
  CopyCord(chunk.data(), place + received);
  received += size;
  if (received < expected || size == 0) return;
  --incomplete_;
  CountSupplied();
}

void ChunkReceiver::Finish() const {
  for (const Input& input : request_.program->inputs) {
    if (IsWhole(input.value)) continue;
    const Value& value = request_.program->values[input.value];
    const int64_t received = operands_.at(value.name).received;
    Reject(request_.program->operation, ": the stream ended when `", value.name, "` had ", received,
           " bytes; expected ", value.bytes);
  }
}

}  // namespace linalgd::wire
