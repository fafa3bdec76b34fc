#include "wire/request.h"

#include <algorithm>

#include "core/error.h"
#include "core/problem.h"
#include "ops/conversion.h"
#include "ops/operation.h"
#include "wire/operands.h"
#include "wire/outputs.h"

namespace linalgd::wire {
namespace {

class Decoder {
 public:
  Decoder(Form form, const Lookup& lookup) : form_(form), lookup_(lookup) {}

  Request Decode(const v1::ComputeRequest& message) && {
    RefuseUnknown(message);
    request_.operation = OperationName(message);
    request_.verify = message.verify();
    request_.values.reserve(kTensors);
    if (message.has_pipeline()) {
      Within([&] { AddSteps(message.pipeline()); }, "pipeline");
    } else {
      AddStep(message);
    }
    if (message.reply_encoding() != v1::ENCODING_UNSPECIFIED) {
      request_.reply_in_values = message.reply_encoding() == v1::ENCODING_VALUES;
    }
    Within([&] { SettleOutputs(request_, message); }, request_.operation);
    return std::move(request_);
  }

 private:
  struct Operand {
    TensorSpec spec;
    int value = -1;
    bool is_new = false;  // It brings its elements.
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
            if (step.verify()) Reject("`verify` belongs beside `pipeline`, not in a step");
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
      operands.at(index) = Within([&] { return Take(parameter, tensor); }, operation.name);
      specs.at(index) = std::move(operands.at(index).spec);
    }

    Plan plan = MakePlan(operation, specs, options);
    std::array<int, kMaxOperands> inputs{};
    for (int index = 0; index < kMaxOperands; ++index) {
      const Operand& operand = operands.at(index);
      inputs.at(index) = operand.value;
      if (!operand.is_new) continue;
      Within([&] { Measure(plan.NameOf(index), specs.at(index), operand.value); }, operation.name);
    }
    const Computation& added = Compute(std::move(plan), inputs);
    Step step{static_cast<int>(request_.computations.size() - 1)};
    for (int tensor = kFirstOutput; tensor < kFirstOutput + added.plan.output_count(); ++tensor) {
      step.outputs.push_back(
          {added.plan.NameOf(tensor), added.plan.tensors.at(tensor), added.values.at(tensor)});
    }
    request_.steps.push_back(std::move(step));
  }

  const Computation& Compute(Plan plan, const std::array<int, kMaxOperands>& inputs) {
    // An `info` that says nothing need neither leave the device nor have room of its own. A lone
    // operation's does both, so that it can be merged with others.
    const Op op = plan.operation->op;
    const bool tells = CanFail(op) || (!request_.is_pipeline() && op != Op::kConvert);
    PerTensor<int> values{};
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const TensorSpec& spec = plan.tensors.at(tensor);
      int& value = values.at(tensor);
      if (!spec.present()) {
        value = -1;
      } else if (tensor < kFirstOutput) {
        value = inputs.at(tensor);
        ++request_.values[value].readers;
      } else {
        value = AddValue(plan.NameOf(tensor), {.dtype = spec.dtype,
                                               .bytes = spec.bytes(),
                                               .fetched = tells && tensor == kInfoTensor});
      }
    }
    return request_.computations.emplace_back(std::move(plan), values);
  }

  // `upload` or `download`.
  void AddMove(const v1::ComputeRequest& message) {
    const bool up = message.has_upload();
    if (!(up ? message.upload().has_a() : message.download().has_a()))
      Reject("the operand `a` is missing");
    const v1::Tensor& tensor = up ? message.upload().a() : message.download().a();
    if (!up && tensor.handle().empty()) Reject("`a` must have a `handle`");
    Operand operand = Take({"a"}, tensor, false);
    CheckShape("a", operand.spec);
    if (operand.is_new) Measure("a", operand.spec, operand.value);
    request_.steps.push_back({.outputs = {{"a", std::move(operand.spec), operand.value}}});
  }

  Operand Take(const Parameter& parameter, const v1::Tensor& tensor, bool may_convert = true) {
    const std::string_view name = parameter.name;
    const bool pivots = parameter.role == Role::kPivots;
    const Source source = SourceOf(name, tensor, form_);
    if (source != Source::kComputed && source != Source::kHandle) {
      request_.reply_in_values |= !tensor.values().empty();
      return {SpecOf(name, tensor, source, pivots ? DType::kInt32 : DType::kNone),
              AddValue(name, {.source = source, .message = &tensor}), true};
    }
    Operand operand = Within([&] { return Refer(name, tensor, source); }, '`', name, '`');
    operand.spec = ViewOf(name, tensor, operand.spec);
    const DType own = operand.spec.dtype;
    const auto wanted = static_cast<DType>(tensor.dtype());
    if (wanted == DType::kNone || wanted == own) return operand;
    if (!may_convert ||
        !(pivots ? own == DType::kFloat64 && wanted == DType::kInt32 : Widens(own, wanted))) {
      Reject('`', name, "` has dtype ", Name(wanted), "; expected ", Name(own),
             ", that of the tensor that it names",
             may_convert && !pivots ? ", or a wider one" : "");
    }
    const Computation& conversion = Compute(PlanConversion(operand.spec, wanted), {operand.value});
    return {conversion.plan.tensors[kFirstOutput], conversion.values[kFirstOutput]};
  }

  // A handle's tensor or an earlier output, as it is.
  Operand Refer(std::string_view name, const v1::Tensor& tensor, Source source) {
    if (source == Source::kHandle) {
      const TensorSpec own = lookup_(tensor);
      return {own, AddValue(name, {.source = source,
                                   .dtype = own.dtype,
                                   .bytes = own.bytes(),
                                   .message = &tensor})};
    }
    if (!request_.is_pipeline()) Reject("it has `earlier`, which needs a pipeline");
    const Output& output = FindOutput(request_, tensor.earlier());
    return {output.spec, output.value};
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

  const Form form_;
  const Lookup& lookup_;
  Request request_;
};

}  // namespace

std::string Request::NameOf(size_t step, std::string_view tensor) const {
  return (is_pipeline() ? std::to_string(step) + '.' : "").append(tensor);
}

const Computation* Request::ComputationOf(size_t step) const {
  return steps[step].computation < 0 ? nullptr : &computations[steps[step].computation];
}

int64_t Request::kept_count() const {
  int64_t count = 0;
  for (const Step& step : steps) count += std::ranges::count(step.outputs, true, &Output::kept);
  return count;
}

std::string Request::Describe() const {
  if (is_pipeline())
    return Cat("pipeline of ", steps.size(), steps.size() == 1 ? " step" : " steps");
  if (const Computation* only = ComputationOf(0))
    return Cat(operation, " of ", only->plan.Describe());
  const TensorSpec& spec = steps[0].outputs[0].spec;
  return Cat(operation, " of ", Name(spec.dtype), ' ', ToString(spec.shape));
}

Request Decode(const v1::ComputeRequest& message, Form form, const Lookup& lookup) {
  return Decoder(form, lookup).Decode(message);
}

}  // namespace linalgd::wire
