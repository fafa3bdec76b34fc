#include "wire/reply.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/error.h"
#include "core/shape.h"

namespace linalgd::wire {
namespace {

template <class T>
std::span<const T> As(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

// Each equals the one before it. The C library compares many at once, which a loop would not.
bool AreAllZero(std::span<const int32_t> infos) {
  return infos.empty() || (infos[0] == 0 && std::memcmp(infos.data(), infos.data() + 1,
                                                        infos.size_bytes() - sizeof(int32_t)) == 0);
}

Tally CountFailures(const Plan& plan, std::span<const int32_t> infos,
                    v1::ComputeResponse& message) {
  Tally tally{};
  int64_t failures = 0;
  const bool any = !AreAllZero(infos);
  for (int64_t matrix = 0; any && matrix < std::ssize(infos); ++matrix) {
    const int32_t info = infos[matrix];
    if (info == 0) continue;
    const Cause cause = plan.CauseOf(info, matrix);
    ++tally.at(static_cast<size_t>(cause));
    if (++failures > kFailuresSpeltOut) continue;
    v1::Failure& failure = *message.add_failures();
    for (const int64_t index : Unravel(matrix, plan.batch_shape)) failure.add_index(index);
    failure.set_cause(static_cast<v1::FailureCause>(cause));
    failure.set_info(info);
  }
  tally[0] = std::ssize(infos) - failures;
  message.set_failure_count(failures);
  return tally;
}

void DescribeStep(const Request& request, size_t index, std::span<std::byte* const> places,
                  v1::ComputeResponse& message, Reply& reply) {
  const Step& step = request.program->steps[index];
  const auto bytes_of = [&](int value) {
    return std::span<const std::byte>(places[value], request.program->values[value].bytes);
  };
  for (const Output& output : step.outputs) {
    if (!output.fetched && !output.kept) continue;
    v1::Tensor& tensor = (*message.mutable_outputs())[output.name];
    SetSpec(output.spec, tensor);
    if (output.kept) reply.kept.push_back({&output, &tensor});
    const Binding& binding = request.bindings[output.value];
    if (const auto& shared = binding.shared ? binding.shared : binding.copied_to) {
      tensor.mutable_shared()->set_buffer(shared->buffer);
      tensor.mutable_shared()->set_offset(shared->offset);
    } else if (output.fetched) {
      reply.payloads.push_back({request.program->NameOf(index, output.name), output.value,
                                output.spec.dtype, bytes_of(output.value), &tensor});
    }
  }
  Tally& tally = reply.tallies.emplace_back();
  const Computation* computation = request.program->ComputationOf(index);
  if (computation == nullptr || computation->plan.is_array_step()) return;
  const int info = computation->values[kInfoTensor];
  tally[0] = computation->plan.count();
  if (!request.program->values[info].fetched) return;
  tally = CountFailures(computation->plan, As<int32_t>(bytes_of(info)), message);
  if (message.failure_count() == 0) return;
  SetSpec(computation->plan.tensors[kInfoTensor], *message.mutable_info());
  reply.payloads.push_back({request.program->values[info].name, info, DType::kInt32, bytes_of(info),
                            message.mutable_info()});
}

}  // namespace

Reply Describe(const Request& request, std::span<std::byte* const> places,
               v1::ComputeResponse& message) {
  Reply reply;
  reply.tallies.reserve(request.program->steps.size());
  int64_t failures = 0;
  for (size_t step = 0; step < request.program->steps.size(); ++step) {
    v1::ComputeResponse& own = request.program->is_pipeline() ? *message.add_steps() : message;
    DescribeStep(request, step, places, own, reply);
    failures += own.failure_count();
  }
  message.set_failure_count(failures);
  return reply;
}

void WriteValues(const Payload& payload) {
  VisitPlain(RealOf(payload.dtype), [&]<class T>(T) {
    const std::span<const T> numbers = As<T>(payload.bytes);
    if constexpr (std::is_integral_v<T> && sizeof(T) == sizeof(double)) {
      const auto rounds = [](T x) { return static_cast<long double>(x) != static_cast<double>(x); };
      if (const auto found = std::ranges::find_if(numbers, rounds); found != numbers.end()) {
        Reject('`', payload.name, "` holds ", *found,
               ", which is no double; it needs ENCODING_DATA");
      }
    }
    payload.tensor->mutable_values()->Assign(numbers.begin(), numbers.end());
  });
}

absl::Cord ToCord(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  const std::string_view view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!owner) return absl::Cord(view);
  return absl::MakeCordFromExternal(view, [owner = std::move(owner)] {});
}

void TakeChunk(Streamed& tensor, int64_t max_message_bytes, v1::Chunk& chunk) {
  const auto size =
      std::min<int64_t>({std::ssize(tensor.bytes), kChunkBytes, max_message_bytes / 2});
  chunk.set_name(tensor.name);
  chunk.set_data(ToCord(tensor.bytes.first(size), tensor.owner));
  tensor.bytes = tensor.bytes.subspan(size);
}

int64_t OutputBytes(const Request& request, bool in_values) {
  int64_t total = 0;
  for (const Step& step : request.program->steps) {
    for (const Output& output : step.outputs) {
      if (!output.fetched) continue;
      const int64_t widening =
          in_values ? SizeOf(DType::kFloat64) / SizeOf(RealOf(output.spec.dtype)) : 1;
      total = SumOfSizes(total, request.program->values[output.value].bytes * widening);
    }
  }
  return total;
}

}  // namespace linalgd::wire
