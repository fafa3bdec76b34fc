#include "wire/request.h"

#include <algorithm>

#include "core/error.h"
#include "wire/operands.h"

namespace linalgd::wire {
namespace {

template <class Body>
void WithinInput(const Program& program, const Input& input, Body body) {
  const auto named = [&] { Within(body, program.steps[input.step].operation); };
  program.is_pipeline() ? WithinStep(input.step, named) : named();
}

void BindInput(Request& request, const Input& input, const v1::Tensor& tensor, Form form) {
  const Value& value = request.program->values[input.value];
  Binding& binding = request.bindings[input.value];
  binding.source = SourceOf(input.name, tensor, form);
  binding.message = &tensor;
  if (binding.source == Source::kMessage) {
    CheckElements(input.name, tensor, input.spec);
    request.reply_in_values |= !tensor.values().empty();
  } else if (binding.source == Source::kShared) {
    // What outlasts the call, or goes back, must not change with the client's buffer.
    (value.kept || value.fetched ? binding.copied_from : binding.shared) =
        SharedAt(input.name, tensor.shared(), SizeOf(value.dtype));
  }
}

void RefuseHalves(const Program& program) {
  for (const Value& value : program.values) {
    if (!value.fetched || !IsHalf(value.dtype)) continue;
    Reject('`', value.name, "` is ", Name(value.dtype), ", which needs ENCODING_DATA");
  }
}

void BindKeep(Request& request, const v1::Keep& keep) {
  if (keep.has_ttl_seconds()) request.ttl_seconds = keep.ttl_seconds();
  request.on_device = keep.on_device();
  request.key = keep.key();
  if (!keep.key().empty() &&
      (keep.key().size() < kShortestKey || keep.key().size() > kLongestKey)) {
    Reject("the `key` of `keep` has ", keep.key().size(), " characters; expected ", kShortestKey,
           " to ", kLongestKey);
  }
}

void BindReplyTo(Request& request, const v1::SharedPlace& place) {
  const Program& program = *request.program;
  if (request.reply_in_values) Reject("`reply_to` cannot take a reply in `values`");
  request.has_reply_to = true;
  const Shared first = SharedAt("reply_to", place, SizeOf(DType::kComplex128));
  int64_t end = first.offset;
  for (const Step& step : program.steps) {
    for (const Output& output : step.outputs) {
      const Value& value = program.values[output.value];
      Binding& binding = request.bindings[output.value];
      const bool in_place = value.origin == Origin::kComputed && !value.kept;
      std::optional<Shared>& target = in_place ? binding.shared : binding.copied_to;
      if (!output.fetched || target) continue;
      target = {first.buffer, end};
      end = SumOfSizes(end, Aligned(value.bytes));
    }
  }
  // A replay needs the operands as they came.
  for (const Input& input : program.inputs) {
    const Value& value = program.values[input.value];
    const std::optional<Shared>& operand = request.bindings[input.value].shared;
    if (operand && operand->buffer == first.buffer &&
        std::max(operand->offset, first.offset) < std::min(operand->offset + value.bytes, end)) {
      Reject("`reply_to` overlaps `", value.name, '`');
    }
  }
}

Request Bind(const v1::ComputeRequest& message, std::shared_ptr<const Program> shared,
             std::span<const v1::Tensor* const> tensors, Form form) {
  const Program& program = *shared;
  Request request{.program = std::move(shared),
                  .bindings = std::vector<Binding>(program.values.size()),
                  .verify = message.verify()};
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Input& input = program.inputs[index];
    WithinInput(program, input, [&] { BindInput(request, input, *tensors[index], form); });
  }
  if (message.reply_encoding() != v1::ENCODING_UNSPECIFIED) {
    request.reply_in_values = message.reply_encoding() == v1::ENCODING_VALUES;
  }
  const auto bind_outputs = [&] {
    if (request.reply_in_values) RefuseHalves(program);
    BindKeep(request, message.keep());
    if (message.has_reply_to()) BindReplyTo(request, message.reply_to());
  };
  Within(bind_outputs, program.operation);
  return request;
}

// That an operand of `rerun` can stand for the one that the program was made with.
void CheckStandIn(const Input& input, Origin origin, const v1::Tensor& tensor,
                  const Lookup& lookup) {
  RefuseUnknown(tensor);
  if (tensor.dtype() != v1::DTYPE_UNSPECIFIED || !tensor.shape().empty() ||
      !tensor.earlier().empty() || tensor.has_view() || tensor.has_items()) {
    Reject('`', input.name,
           "` must have no `dtype`, `shape`, `view`, `items` or `earlier` in `rerun`");
  }
  if (tensor.handle().empty() == (origin == Origin::kHandle)) {
    Reject('`', input.name, origin == Origin::kHandle ? "` must have a" : "` must have no",
           " `handle`, as in the call that the program is from");
  }
  if (origin != Origin::kHandle) return;
  const TensorSpec own = Within([&] { return lookup(tensor); }, '`', input.name, '`');
  if (own.dtype != input.spec.dtype || own.shape != input.spec.shape) {
    Reject('`', input.name, "` is ", Name(own.dtype), ' ', ToString(own.shape),
           "; the program expects ", Name(input.spec.dtype), ' ', ToString(input.spec.shape));
  }
}

}  // namespace

Request Decode(const v1::ComputeRequest& message, Form form, const Lookup& lookup) {
  std::vector<const v1::Tensor*> tensors;
  auto program = std::make_shared<const Program>(Compile(message, form, lookup, tensors));
  return Bind(message, std::move(program), tensors, form);
}

Request DecodeRerun(const v1::ComputeRequest& message, std::shared_ptr<const Program> program,
                    Form form, const Lookup& lookup) {
  RefuseUnknown(message);
  if (!message.keep().outputs().empty()) Reject("rerun: the program says what `keep` keeps");
  const auto& operands = message.rerun().operands();
  if (operands.size() != std::ssize(program->inputs)) {
    Reject("rerun: it has ", operands.size(), " `operands`; expected ", program->inputs.size());
  }
  std::vector<const v1::Tensor*> tensors;
  tensors.reserve(operands.size());
  for (const v1::Tensor& tensor : operands) {
    const Input& input = program->inputs[tensors.size()];
    const Origin origin = program->values[input.value].origin;
    WithinInput(*program, input, [&] { CheckStandIn(input, origin, tensor, lookup); });
    tensors.push_back(&tensor);
  }
  return Bind(message, std::move(program), tensors, form);
}

}  // namespace linalgd::wire
