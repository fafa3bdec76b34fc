// Feeds the request decoder, and everything that runs on what it accepts before a worker does.
// Array steps run too, since a view or an index that strays would show only there.
// The input is split at each "\n\n\n" into the messages of a stream.
#include <absl/log/globals.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/arrays.h"
#include "core/error.h"
#include "memory/layout.h"
#include "schedule/pieces.h"
#include "wire/lengths.h"
#include "wire/receive.h"
#include "wire/reply.h"
#include "wire/request.h"

namespace linalgd {
namespace {

constexpr std::string_view kSeparator = "\n\n\n";
constexpr int64_t kLargestCall = 1 << 16;

void Insist(bool condition) {
  if (!condition) std::abort();
}

void CheckPieces(const Plan& plan) {
  if (!plan.needs_worker()) return;
  const int64_t count = plan.count();
  for (const Processor processor : {Processor::kCpu, Processor::kGpu}) {
    for (const int64_t begin : {int64_t{0}, count / 3, count - 1}) {
      const int64_t length = CountPiece(plan, begin, count - begin, PieceLimit(plan, processor));
      const PlannedPiece piece = PieceOf(plan, begin, length);
      Insist(length > 0 &&
             length == (piece.mix ? piece.mix->count() : piece.problem.batch.count()));
      for (int tensor = 0; tensor < kTensors; ++tensor) {
        Insist(piece.offsets.at(tensor) + piece.problem.BytesOf(tensor) <=
               plan.tensors.at(tensor).bytes());
      }
    }
  }
}

void RunArraySteps(const wire::Program& program, std::span<std::byte* const> places) try {
  for (const auto& [plan, values, step] : program.computations) {
    if (!plan.is_array_step() || plan.problem.kind.array.count() > kLargestCall) continue;
    PerTensor<std::byte*> tensors{};
    std::ranges::transform(values, tensors.begin(),
                           [&](int value) { return value < 0 ? nullptr : places[value]; });
    if (plan.needs_worker()) cpu::RunArrayStep({true, int64_t{1} << 30}, plan.problem, tensors);
  }
} catch (const BackendError& error) {
  Insist(error.trouble() == Trouble::kBadIndex);
}

// Every handle names such a tensor.
TensorSpec LookUp(const v1::Tensor& /*operand*/) { return {DType::kComplex64, {2, 2}}; }

void Serve(const v1::ComputeRequest& message, wire::Form form, std::string_view chunks) {
  const wire::Request request = wire::Decode(message, form, LookUp);
  const wire::Program& program = *request.program;
  Insist(!wire::CanonicalForm(message, program).empty());
  for (const auto& [plan, values, step] : program.computations) {
    CheckPieces(plan);
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const int value = values.at(tensor);
      Insist(plan.problem.BytesOf(tensor) == (value < 0 ? 0 : program.values.at(value).bytes));
    }
  }
  Layout layout;
  for (const wire::Value& value : program.values) layout.Add(Use::kInput, value.bytes);
  if (layout.bytes() > kLargestCall) return;

  // Blocks of the exact sizes, so that AddressSanitizer sees a byte too many. As `info`, their
  // bytes say that every matrix has failed.
  std::vector<std::vector<std::byte>> blocks;
  std::vector<std::byte*> places;
  places.reserve(program.values.size());
  for (const wire::Value& value : program.values) {
    places.push_back(blocks.emplace_back(value.bytes, std::byte{0xff}).data());
  }
  wire::CopyOperands(request, places);
  wire::ChunkReceiver receiver(request, places);
  while (chunks.starts_with(kSeparator)) {
    chunks.remove_prefix(kSeparator.size());
    const std::string_view bytes = chunks.substr(0, chunks.find(kSeparator));
    chunks.remove_prefix(bytes.size());
    if (v1::Chunk chunk; chunk.ParseFromString(bytes)) receiver.Take(chunk);
  }
  receiver.Finish();
  RunArraySteps(program, places);

  v1::ComputeResponse response;
  std::ranges::for_each(wire::Describe(request, places, response).payloads, wire::WriteValues);
}

}  // namespace
}  // namespace linalgd

// Protobuf would log each malformed string.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using linalgd::wire::Form;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view header = input.substr(0, input.find(linalgd::kSeparator));
  linalgd::v1::ComputeRequest message;
  try {
    google::protobuf::io::ArrayInputStream bytes(header.data(), static_cast<int>(header.size()), 7);
    linalgd::wire::CheckLengths(*message.GetDescriptor(), bytes);
  } catch (const linalgd::Error&) {
    return 0;
  }
  if (!message.ParseFromString(header)) return 0;
  for (const Form form : {Form::kOneMessage, Form::kStreamHeader}) {
    try {
      linalgd::Serve(message, form, input.substr(header.size()));
    } catch (const linalgd::Error& error) {
      linalgd::Insist(error.reason() != linalgd::Reason::kInternal);
    }
  }
  return 0;
}
