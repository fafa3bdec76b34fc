#include "wire/request.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "ops/operation.h"
#include "wire/operands.h"

namespace linalgd::wire {
namespace {

constexpr size_t kShortestKey = 16;
constexpr size_t kLongestKey = 64;

// Puts `context` before the text of what `body` throws.
template <class Body, class... Parts>
auto Within(Body body, const Parts&... context) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(error.reason(), context..., ": ", error.what());
  }
}

class Decoder {
 public:
  Decoder(Form form, const Lookup& lookup) : form_(form), lookup_(lookup) {}

  Request Decode(const v1::ComputeRequest& message) && {
    RefuseUnknown(message);
    request_.operation = OperationName(message);
    request_.values.reserve(kTensors);
    if (message.has_pipeline()) {
      Within([&] { AddSteps(message.pipeline()); }, "pipeline");
    } else {
      AddStep(message);
    }
    if (message.reply_encoding() != v1::ENCODING_UNSPECIFIED) {
      request_.reply_in_values = message.reply_encoding() == v1::ENCODING_VALUES;
    }
    Within(
        [&] {
          if (message.has_keep() || message.has_upload()) ChooseKept(message.keep());
          ChooseFetched(message);
          if (message.has_reply_to()) PlaceOutputs(message);
        },
        request_.operation);
    return std::move(request_);
  }

 private:
  struct Operand {
    TensorSpec spec;
    int value = -1;
    bool is_new = false;
  };

  void AddSteps(const v1::Pipeline& pipeline) {
    if (pipeline.steps().empty() || pipeline.steps_size() > kMostSteps) {
      Reject("it has ", pipeline.steps_size(), " `steps`; expected 1 to ", kMostSteps);
    }
    for (const v1::ComputeRequest& step : pipeline.steps()) {
      Within(
          [&] {
            RefuseUnknown(step);
            if (step.has_pipeline()) Reject("a step cannot be a pipeline");
            if (step.has_keep() || step.has_reply_to() || step.reply_encoding() != 0) {
              Reject(
                  "`keep`, `reply_to` and `reply_encoding` belong beside `pipeline`, not in a "
                  "step");
            }
            AddStep(step);
          },
          "step ", int64_t{std::ssize(request_.steps)});
    }
  }

  void AddStep(const v1::ComputeRequest& message) {
    const Message* call = OperationIn(message);
    if (call == nullptr) Reject("the request has no operation, such as `solve`");
    const std::string_view name = OperationName(message);
    if (const Operation* operation = FindOperation(name)) {
      AddComputation(*operation, *call);
    } else {
      Within([&] { AddMove(message); }, name);
    }
  }

  void AddComputation(const Operation& operation, const Message& call) {
    std::array<Operand, kMaxOperands> operands;
    Operands specs;
    Options options;
    for (const FieldDescriptor* field : FieldsOf(call)) {
      const int index = operation.IndexOf(field->name());
      if (index < 0) {
        SetOption(options, field->name(), OptionValue(call, field));
        continue;
      }
      const auto& tensor = google::protobuf::DownCastMessage<v1::Tensor>(
          call.GetReflection()->GetMessage(call, field));
      const Parameter& parameter = operation.operands[index];
      const DType implied = parameter.role == Role::kPivots ? DType::kInt32 : DType::kNone;
      operands.at(index) =
          Within([&] { return Take(parameter.name, tensor, implied); }, operation.name);
      specs.at(index) = std::move(operands.at(index).spec);
    }

    Step step;
    const Plan& plan = step.plan.emplace(MakePlan(operation, specs, options));
    step.values.fill(-1);
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const TensorSpec& spec = plan.tensors.at(tensor);
      if (!spec.present()) continue;
      const std::string_view name = plan.NameOf(tensor);
      int& value = step.values.at(tensor);
      if (tensor < kFirstOutput) {
        value = operands.at(tensor).value;
        if (operands.at(tensor).is_new) Within([&] { Measure(name, spec, value); }, operation.name);
        ++request_.values[value].readers;
        continue;
      }
      value = AddValue(
          name, {.dtype = spec.dtype, .bytes = spec.bytes(), .fetched = tensor == kInfoTensor});
      if (tensor != kInfoTensor) step.outputs.push_back({name, spec, value});
    }
    request_.steps.push_back(std::move(step));
  }

  // `upload` or `download`.
  void AddMove(const v1::ComputeRequest& message) {
    const bool up = message.has_upload();
    if (!(up ? message.upload().has_a() : message.download().has_a()))
      Reject("the operand `a` is missing");
    const v1::Tensor& tensor = up ? message.upload().a() : message.download().a();
    if (!up && tensor.handle().empty()) Reject("`a` must have a `handle`");
    Operand operand = Take("a", tensor, DType::kNone);
    CheckShape("a", operand.spec);
    if (operand.is_new) Measure("a", operand.spec, operand.value);
    request_.steps.push_back({.outputs = {{"a", std::move(operand.spec), operand.value}}});
  }

  Operand Take(std::string_view name, const v1::Tensor& tensor, DType implied) {
    const Source source = SourceOf(name, tensor, form_);
    if (source == Source::kComputed) {
      if (!request_.is_pipeline()) Reject('`', name, "` has `earlier`, which needs a pipeline");
      const Output* output = Within([&] { return &Find(tensor.earlier()); }, '`', name, '`');
      return {ViewOf(name, tensor, output->spec), output->value};
    }
    request_.reply_in_values |= !tensor.values().empty();
    TensorSpec spec =
        source == Source::kHandle
            ? ViewOf(name, tensor, Within([&] { return lookup_(tensor); }, '`', name, '`'))
            : SpecOf(name, tensor, source, implied);
    return {std::move(spec), AddValue(name, {.source = source, .message = &tensor}), true};
  }

  // For a new operand, once its shape is known to be sound.
  void Measure(std::string_view name, const TensorSpec& spec, int index) {
    Value& value = request_.values[index];
    value.dtype = spec.dtype;
    value.bytes = spec.bytes();
    if (value.source == Source::kMessage) CheckElements(name, *value.message, spec);
    if (value.source == Source::kShared)
      value.shared = SharedAt(name, value.message->shared(), SizeOf(spec.dtype));
  }

  int AddValue(std::string_view name, Value value) {
    value.name = request_.NameOf(request_.steps.size(), name);
    request_.values.push_back(std::move(value));
    return static_cast<int>(request_.values.size() - 1);
  }

  // Among the steps so far.
  Output& Find(std::string_view name) {
    size_t step = 0;
    std::string_view within = name;
    if (request_.is_pipeline()) {
      const auto [dot, error] = std::from_chars(name.begin(), name.end(), step);
      if (error != std::errc() || dot == name.end() || *dot != '.') {
        Reject(Excerpt(name), " is not a step's number, a dot and an output, as in \"0.x\"");
      }
      within = {dot + 1, name.end()};
      if (step >= request_.steps.size()) {
        Reject(Excerpt(name), " names step ", step, ", which is later or missing: ",
               request_.steps.empty()
                   ? "no step is earlier"
                   : Cat("the last one that it may name is ", request_.steps.size() - 1));
      }
    }
    std::vector<Output>& outputs = request_.steps[step].outputs;
    const auto found = std::ranges::find(outputs, within, &Output::name);
    if (found != outputs.end()) return *found;
    std::vector<std::string> names;
    for (const Output& output : outputs) names.push_back(request_.NameOf(step, output.name));
    Reject(Excerpt(name), " is no output; expected ", Join(names, " or "));
  }

  void ChooseKept(const v1::Keep& keep) {
    if (keep.has_ttl_seconds()) request_.ttl_seconds = keep.ttl_seconds();
    request_.key = keep.key();
    if (!keep.key().empty() &&
        (keep.key().size() < kShortestKey || keep.key().size() > kLongestKey)) {
      Reject("the `key` of `keep` has ", keep.key().size(), " characters; expected ", kShortestKey,
             " to ", kLongestKey);
    }
    for (const std::string& name : keep.outputs()) Within([&] { Keep(Find(name)); }, "`keep`");
    if (!keep.outputs().empty()) return;
    if (request_.is_pipeline()) Reject("`keep` must name its `outputs`, as in \"0.x\"");
    for (Output& output : request_.steps[0].outputs) Keep(output);
  }

  void Keep(Output& output) {
    Value& value = request_.values[output.value];
    if (value.source == Source::kHandle) Reject('`', value.name, "` is resident already");
    if (value.shared)
      Reject('`', value.name, "` is `shared`, so it cannot be kept; send its `data`");
    output.kept = value.kept = true;
  }

  void ChooseFetched(const v1::ComputeRequest& message) {
    const auto fetch = [&](Output& output) {
      Value& value = request_.values[output.value];
      if (value.shared) Reject('`', value.name, "` is `shared`, so it cannot be fetched");
      output.fetched = value.fetched = true;
    };
    const auto& names = message.pipeline().fetch();
    for (const std::string& name : names) Within([&] { fetch(Find(name)); }, "`fetch`");
    if (request_.is_pipeline() && (!names.empty() || message.has_keep())) return;
    for (Output& output : request_.steps.back().outputs) {
      if (!output.kept) fetch(output);
    }
  }

  void PlaceOutputs(const v1::ComputeRequest& message) {
    const Step& step = request_.steps[0];
    if (request_.is_pipeline() || !step.plan || message.has_keep()) {
      Reject("`reply_to` does not go with `keep`, `upload`, `download` or `pipeline`");
    }
    if (request_.reply_in_values) Reject("`reply_to` cannot take a reply in `values`");
    const Value::Shared first =
        SharedAt(step.outputs[0].name, message.reply_to(), SizeOf(DType::kComplex128));
    int64_t end = first.offset;
    for (const Output& output : step.outputs) {
      Value& value = request_.values[output.value];
      value.shared = {first.buffer, end};
      end += Aligned(value.bytes);
    }
    // A replay needs the operands as they came.
    for (const Value& value : request_.values) {
      if (value.source != Source::kShared || !value.shared || value.shared->buffer != first.buffer)
        continue;
      const int64_t begin = value.shared->offset;
      if (std::max(begin, first.offset) < std::min(begin + value.bytes, end)) {
        Reject("`reply_to` overlaps `", value.name, '`');
      }
    }
  }

  const Form form_;
  const Lookup& lookup_;
  Request request_;
};

}  // namespace

std::string Request::NameOf(size_t step, std::string_view tensor) const {
  return (is_pipeline() ? std::to_string(step) + '.' : "").append(tensor);
}

int64_t Request::kept_count() const {
  int64_t count = 0;
  for (const Step& step : steps) count += std::ranges::count(step.outputs, true, &Output::kept);
  return count;
}

std::string Request::Describe() const {
  if (is_pipeline())
    return Cat("pipeline of ", steps.size(), steps.size() == 1 ? " step" : " steps");
  if (const auto& plan = steps[0].plan) return Cat(operation, " of ", plan->Describe());
  const TensorSpec& spec = steps[0].outputs[0].spec;
  return Cat(operation, " of ", Name(spec.dtype), ' ', ToString(spec.shape));
}

Request Decode(const v1::ComputeRequest& message, Form form, const Lookup& lookup) {
  return Decoder(form, lookup).Decode(message);
}

}  // namespace linalgd::wire
