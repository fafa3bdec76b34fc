#include "wire/program.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/problem.h"
#include "ops/conversion.h"
#include "ops/operation.h"
#include "wire/operands.h"
#include "wire/outputs.h"

namespace linalgd::wire {
namespace {

class Compiler {
 public:
  Compiler(Form form, const Lookup& lookup, std::vector<const v1::Tensor*>& tensors)
      : form_(form), lookup_(lookup), tensors_(tensors) {}

  Program Compile(const v1::ComputeRequest& message) && {
    RefuseUnknown(message);
    program_.operation = OperationName(message);
    program_.values.reserve(kTensors);
    if (message.has_pipeline()) {
      AddSteps(message.pipeline());
    } else {
      AddStep(message);
    }
    Within([&] { SettleOutputs(program_, message); }, program_.operation);
    return std::move(program_);
  }

 private:
  struct Operand {
    TensorSpec spec;
    int value = -1;
  };

  void AddSteps(const v1::Pipeline& pipeline) {
    if (pipeline.steps().empty() || pipeline.steps_size() > kMostSteps) {
      Reject("pipeline: it has ", pipeline.steps_size(), " `steps`; expected 1 to ", kMostSteps);
    }
    program_.steps.reserve(pipeline.steps_size());
    program_.computations.reserve(pipeline.steps_size());
    for (const v1::ComputeRequest& step : pipeline.steps()) {
      WithinStep(step_number(), [&] {
        RefuseUnknown(step);
        if (step.has_pipeline()) Reject("a step cannot be a pipeline");
        if (step.has_rerun() || step.remember()) Reject("a step cannot be a cached program");
        if (step.has_keep() || step.has_reply_to() || step.reply_encoding() != 0) {
          Reject("`keep`, `reply_to` and `reply_encoding` belong beside `pipeline`, not in a step");
        }
        if (step.verify()) Reject("`verify` belongs beside `pipeline`, not in a step");
        AddStep(step);
      });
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
    std::array<int, kMaxOperands> inputs{};
    Operands specs;
    Options options;
    for (const FieldDescriptor* field : FieldsOf(call)) {
      const int index = operation.IndexOf(field->name());
      if (index < 0) {
        SetOption(options, field->name(), ReadOption(call, field));
        continue;
      }
      const auto& tensor = google::protobuf::DownCastMessage<v1::Tensor>(
          call.GetReflection()->GetMessage(call, field));
      const Parameter& parameter = operation.operands[index];
      Operand operand = Within([&] { return Take(parameter, tensor); }, operation.name);
      specs.at(index) = std::move(operand.spec);
      inputs.at(index) = operand.value;
    }
    const Computation& added = Compute(MakePlan(operation, specs, options), inputs);
    Measure();
    Step step{operation.name, static_cast<int>(program_.computations.size() - 1)};
    for (int tensor = kFirstOutput; tensor < kFirstOutput + added.plan.output_count(); ++tensor) {
      step.outputs.push_back(
          {added.plan.NameOf(tensor), added.plan.tensors.at(tensor), added.values.at(tensor)});
    }
    program_.steps.push_back(std::move(step));
  }

  const Computation& Compute(Plan plan, const std::array<int, kMaxOperands>& inputs) {
    // An `info` that says nothing need neither leave the device nor have room of its own. A lone
    // operation's does both, so that it can be merged with others.
    const Op op = plan.operation->op;
    const bool tells = CanFail(op) || (!program_.is_pipeline() && op != Op::kConvert);
    PerTensor<int> values{};
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const TensorSpec& spec = plan.tensors.at(tensor);
      int& value = values.at(tensor);
      if (!spec.present()) {
        value = -1;
      } else if (tensor < kFirstOutput) {
        value = inputs.at(tensor);
        ++program_.values[value].readers;
      } else {
        value = AddValue(plan.NameOf(tensor), {.dtype = spec.dtype,
                                               .bytes = spec.bytes(),
                                               .fetched = tells && tensor == kInfoTensor});
      }
    }
    return program_.computations.emplace_back(std::move(plan), values, step_number());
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
    Measure();
    program_.steps.push_back({.operation = OperationName(message),
                              .outputs = {{"a", std::move(operand.spec), operand.value}}});
  }

  Operand Take(const Parameter& parameter, const v1::Tensor& tensor, bool may_convert = true) {
    const std::string_view name = parameter.name;
    const bool pivots = parameter.role == Role::kPivots;
    const Source source = SourceOf(name, tensor, form_);
    if (source != Source::kComputed && source != Source::kHandle) {
      return AddInput(name, tensor, Origin::kCaller,
                      SpecOf(name, tensor, source, pivots ? DType::kInt32 : DType::kNone));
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
    if (source == Source::kHandle) return AddInput(name, tensor, Origin::kHandle, lookup_(tensor));
    if (!program_.is_pipeline()) Reject("it has `earlier`, which needs a pipeline");
    const Output& output = FindOutput(program_, tensor.earlier());
    return {output.spec, output.value};
  }

  Operand AddInput(std::string_view name, const v1::Tensor& tensor, Origin origin,
                   TensorSpec spec) {
    const int value = AddValue(name, {.origin = origin, .dtype = spec.dtype});
    program_.inputs.push_back({value, step_number(), name, spec});
    tensors_.push_back(&tensor);
    return {std::move(spec), value};
  }

  // For the new inputs, once their shapes are known to be sound.
  void Measure() {
    for (; measured_ < program_.inputs.size(); ++measured_) {
      const Input& input = program_.inputs[measured_];
      program_.values[input.value].bytes = input.spec.bytes();
    }
  }

  int step_number() const { return static_cast<int>(program_.steps.size()); }

  int AddValue(std::string_view name, Value value) {
    value.name = program_.NameOf(program_.steps.size(), name);
    program_.values.push_back(std::move(value));
    return static_cast<int>(program_.values.size() - 1);
  }

  const Form form_;
  const Lookup& lookup_;
  std::vector<const v1::Tensor*>& tensors_;
  Program program_;
  size_t measured_ = 0;
};

// Copies a step without its elements, its handles and its places in buffers.
void Strip(const v1::ComputeRequest& step, v1::ComputeRequest& bare) {
  bare = step;
  Message& call = *v1::ComputeRequest::GetReflection()->MutableMessage(
      &bare, v1::ComputeRequest::descriptor()->FindFieldByNumber(bare.operation_case()));
  for (const FieldDescriptor* field : FieldsOf(call)) {
    if (field->message_type() != v1::Tensor::descriptor()) continue;
    auto& tensor = google::protobuf::DownCastMessage<v1::Tensor>(
        *call.GetReflection()->MutableMessage(&call, field));
    tensor.clear_data();
    tensor.clear_values();
    tensor.clear_shared();
    tensor.clear_handle();
  }
  bare.clear_reply_encoding();
  bare.clear_reply_to();
  bare.clear_keep();
  bare.clear_verify();
}

}  // namespace

std::string Program::NameOf(size_t step, std::string_view tensor) const {
  return (is_pipeline() ? std::to_string(step) + '.' : "").append(tensor);
}

const Computation* Program::ComputationOf(size_t step) const {
  return steps[step].computation < 0 ? nullptr : &computations[steps[step].computation];
}

int64_t Program::kept_count() const {
  int64_t count = 0;
  for (const Step& step : steps) count += std::ranges::count(step.outputs, true, &Output::kept);
  return count;
}

int64_t Program::heap_bytes() const {
  constexpr int64_t kForAStep = 3 << 10;
  constexpr int64_t kForAValue = 384;
  return (std::max(std::ssize(computations), std::ssize(steps)) * kForAStep) +
         (std::ssize(values) * kForAValue);
}

std::string Program::Describe() const {
  if (is_pipeline())
    return Cat("pipeline of ", steps.size(), steps.size() == 1 ? " step" : " steps");
  if (const Computation* only = ComputationOf(0))
    return Cat(operation, " of ", only->plan.Describe());
  const TensorSpec& spec = steps[0].outputs[0].spec;
  return Cat(operation, " of ", Name(spec.dtype), ' ', ToString(spec.shape));
}

Program Compile(const v1::ComputeRequest& message, Form form, const Lookup& lookup,
                std::vector<const v1::Tensor*>& tensors) {
  return Compiler(form, lookup, tensors).Compile(message);
}

std::string CanonicalForm(const v1::ComputeRequest& message, const Program& program) {
  std::ostringstream form;
  form << program.operation;
  v1::ComputeRequest bare;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    Strip(program.is_pipeline() ? message.pipeline().steps(step) : message, bare);
    form << '\n' << bare.ByteSizeLong() << ':' << bare.SerializeAsString();
    for (const Output& output : program.steps[step].outputs) form << output.fetched << output.kept;
  }
  for (const Input& input : program.inputs) {
    form << '\n'
         << static_cast<int>(program.values[input.value].origin) << Name(input.spec.dtype)
         << ToString(input.spec.shape);
  }
  return std::move(form).str();
}

}  // namespace linalgd::wire
