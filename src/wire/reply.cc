#include "wire/reply.h"

namespace linalgd::wire {
namespace {

template <class T>
std::span<const T> As(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <class T>
void AddValues(const Payload& payload) {
  const std::span<const T> numbers = As<T>(payload.bytes);
  payload.tensor->mutable_values()->Assign(numbers.begin(), numbers.end());
}

}  // namespace

Reply Describe(const Request& request, const PerTensor<std::byte*>& tensors,
               v1::ComputeResponse& message) {
  const Plan& plan = request.plan;
  const auto bytes_of = [&](int tensor) {
    return std::span<const std::byte>(tensors.at(tensor), plan.tensors.at(tensor).bytes());
  };
  Reply reply;
  const auto add = [&](std::string_view name, int index, v1::Tensor& tensor) {
    const TensorSpec& spec = plan.tensors.at(index);
    tensor.set_dtype(static_cast<v1::DType>(spec.dtype));
    tensor.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
    if (const auto& shared = request.shared.at(index)) {
      tensor.mutable_shared()->set_buffer(shared->buffer);
      tensor.mutable_shared()->set_offset(shared->offset);
    } else {
      reply.payloads.push_back({name, spec.dtype, bytes_of(index), &tensor});
    }
  };
  for (int output = 0; output < plan.output_count(); ++output) {
    const std::string_view name = plan.output_names[output];
    add(name, kFirstOutput + output, (*message.mutable_outputs())[name]);
  }

  const auto infos = As<int32_t>(bytes_of(kInfoTensor));
  int64_t failures = 0;
  for (int64_t matrix = 0; matrix < std::ssize(infos); ++matrix) {
    const int32_t info = infos[matrix];
    if (info == 0) continue;
    const Cause cause = plan.CauseOf(info);
    ++reply.tally.at(static_cast<size_t>(cause));
    if (++failures > kFailuresSpeltOut) continue;
    v1::Failure& failure = *message.add_failures();
    for (const int64_t index : Unravel(matrix, plan.batch_shape)) failure.add_index(index);
    failure.set_cause(static_cast<v1::FailureCause>(cause));
    failure.set_info(info);
  }
  reply.tally[0] = std::ssize(infos) - failures;
  message.set_failure_count(failures);
  if (failures > 0) add("info", kInfoTensor, *message.mutable_info());
  return reply;
}

void WriteValues(const Payload& payload) {
  if (payload.dtype == DType::kInt32) {
    AddValues<int32_t>(payload);
  } else if (RealOf(payload.dtype) == DType::kFloat32) {
    AddValues<float>(payload);
  } else {
    AddValues<double>(payload);
  }
}

absl::Cord ToCord(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  const std::string_view view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!owner) return absl::Cord(view);
  return absl::MakeCordFromExternal(view, [owner = std::move(owner)] {});
}

bool WriteChunks(const Streamed& tensor, int64_t max_message_bytes, v1::Chunk& chunk,
                 const std::function<bool()>& write) {
  const size_t most = std::min(kChunkBytes, max_message_bytes / 2);
  chunk.set_name(tensor.name);
  for (std::span<const std::byte> rest = tensor.bytes; !rest.empty();) {
    const std::span<const std::byte> bytes = rest.first(std::min(rest.size(), most));
    rest = rest.subspan(bytes.size());
    chunk.set_data(ToCord(bytes, tensor.owner));
    if (!write()) return false;
  }
  return true;
}

int64_t OutputBytes(const Plan& plan, bool in_values) {
  int64_t total = 0;
  for (int output = 0; output < plan.output_count(); ++output) {
    const TensorSpec& spec = plan.tensors.at(kFirstOutput + output);
    total += spec.bytes() * (in_values ? SizeOf(DType::kFloat64) / SizeOf(RealOf(spec.dtype)) : 1);
  }
  return total;
}

}  // namespace linalgd::wire
