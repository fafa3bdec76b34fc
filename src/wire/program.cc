#include "wire/program.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/problem.h"
#include "ops/conversion.h"
#include "ops/operation.h"
#include "wire/array_steps.h"
#include "wire/items.h"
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
  struct Operand : Viewed {
    int value = -1;
  };
  using StepOperands = std::array<Operand, kMaxOperands>;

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
      AddComputation(*operation, message);
    } else {
      Within([&] { AddMove(message); }, name);
    }
  }

  void AddComputation(const Operation& operation, const v1::ComputeRequest& message) {
    const Message& call = *OperationIn(message);
    StepOperands operands;
    MixedSizes sizes;
    Options options;
    for (const FieldDescriptor* field : FieldsOf(call)) {
      if (const int index = operation.IndexOf(field->name()); index >= 0) {
        const auto& tensor = google::protobuf::DownCastMessage<v1::Tensor>(
            call.GetReflection()->GetMessage(call, field));
        const auto take = [&] {
          if (operation.op == Op::kArray) RefuseItems(field->name(), tensor);
          return Take(operation.operands[index], tensor);
        };
        operands.at(index) = Within(take, operation.name);
        sizes.at(index) = ItemsOf(tensor);
      } else if (operation.op != Op::kArray) {
        SetOption(options, field->name(), ReadOption(call, field));
      }
    }
    const auto plan_array_step = [&] {
      return PlanArrayStep(message, {operands[0], operands[1], operands[2]});
    };
    Plan plan = operation.op == Op::kArray
                    ? Within(plan_array_step, operation.name)
                    : PlanOperation(operation, Widen(operation, operands), sizes, options);
    const Computation& added = Compute(std::move(plan), operands);
    Measure();
    Step step{operation.name, static_cast<int>(program_.computations.size() - 1)};
    for (int tensor = kFirstOutput; tensor < kFirstOutput + added.plan.output_count(); ++tensor) {
      step.outputs.push_back(
          {added.plan.NameOf(tensor), added.plan.tensors.at(tensor), added.values.at(tensor)});
    }
    program_.steps.push_back(std::move(step));
  }

  Plan PlanOperation(const Operation& operation, const Operands& operands, const MixedSizes& sizes,
                     const Options& options) {
    if (std::ranges::none_of(sizes, &std::optional<ItemSizes>::has_value))
      return MakePlan(operation, operands, options);
    Plan plan = MakeMixedPlan(operation, operands, sizes, options);
    item_count_.Add(*plan.mix);
    return plan;
  }

  // Converts the operands of an operation on matrices that are of the types after int32.
  Operands Widen(const Operation& operation, StepOperands& operands) {
    DType common = DType::kFloat32;
    for (size_t index = 0; index < operation.operands.size(); ++index) {
      const DType dtype = operands.at(index).dtype();
      if (operation.operands[index].role == Role::kPivots || dtype == DType::kNone) continue;
      if (!IsHalf(dtype)) common = IsScalar(dtype) ? dtype : DType::kFloat64;
      if (IsScalar(dtype)) break;
    }
    Operands specs;
    for (size_t index = 0; index < operation.operands.size(); ++index) {
      Operand& operand = operands.at(index);
      if (operand.dtype() > DType::kInt32) {
        const bool pivots = operation.operands[index].role == Role::kPivots;
        operand = Convert(operand,
                          pivots ? PlanPivotConversion(operand) : PlanConversion(operand, common));
      }
      specs.at(index) = operand.tensor;
    }
    return specs;
  }

  Operand Convert(const Operand& operand, Plan plan) {
    const Computation& conversion = Compute(std::move(plan), {operand});
    const TensorSpec& result = conversion.plan.tensors[kFirstOutput];
    return {{result, View::Dense(result.shape)}, conversion.values[kFirstOutput]};
  }

  const Computation& Compute(Plan plan, const StepOperands& operands) {
    // An `info` that says nothing need neither leave the device nor have room of its own. A lone
    // operation's does both, so that it can be merged with others.
    const bool tells = CanFail(plan.operation->op) || !program_.is_pipeline();
    PerTensor<int> values{};
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const TensorSpec& spec = plan.tensors.at(tensor);
      int& value = values.at(tensor);
      if (!spec.present()) {
        value = -1;
      } else if (tensor < kFirstOutput) {
        value = operands.at(tensor).value;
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
    RefuseItems("a", tensor);
    Operand operand = Take({"a"}, tensor, false);
    CheckShape("a", operand.tensor);
    Measure();
    program_.steps.push_back({.operation = OperationName(message),
                              .outputs = {{"a", std::move(operand.tensor), operand.value}}});
  }

  Operand Take(const Parameter& parameter, const v1::Tensor& tensor, bool may_convert = true) {
    Operand operand = TakeTensor(parameter, tensor, may_convert);
    CheckShape(parameter.name, operand.tensor);
    operand.view = View::Dense(operand.tensor.shape);
    if (!tensor.has_view()) return operand;
    operand.view = View::Checked(parameter.name, ToView(tensor.view()), operand.tensor.elements());
    return parameter.reads_views ? operand
                                 : Convert(operand, PlanConversion(operand, operand.dtype()));
  }

  // Without its view.
  Operand TakeTensor(const Parameter& parameter, const v1::Tensor& tensor, bool may_convert) {
    const std::string_view name = parameter.name;
    const bool pivots = parameter.role == Role::kPivots;
    const Source source = SourceOf(name, tensor, form_);
    if (source != Source::kComputed && source != Source::kHandle) {
      return AddInput(name, tensor, Origin::kCaller,
                      SpecOf(name, tensor, source, pivots ? DType::kInt32 : DType::kNone));
    }
    Operand operand = Within([&] { return Refer(name, tensor, source); }, '`', name, '`');
    operand.tensor = Reshaped(name, tensor, operand.tensor);
    const DType own = operand.dtype();
    const auto wanted = static_cast<DType>(tensor.dtype());
    if (wanted == DType::kNone || wanted == own) return operand;
    const bool fits = pivots
                          ? wanted == DType::kInt32 && (own == DType::kFloat64 || !IsFloating(own))
                          : Widens(own, wanted);
    if (!may_convert || !fits) {
      Reject('`', name, "` has dtype ", Name(wanted), "; expected ", Name(own),
             ", that of the tensor that it names",
             may_convert && !pivots ? ", or a wider one" : "");
    }
    operand.view = View::Dense(operand.tensor.shape);
    return Convert(operand,
                   pivots ? PlanPivotConversion(operand) : PlanConversion(operand, wanted));
  }

  // A handle's tensor or an earlier output, as it is.
  Operand Refer(std::string_view name, const v1::Tensor& tensor, Source source) {
    if (source == Source::kHandle) return AddInput(name, tensor, Origin::kHandle, lookup_(tensor));
    if (!program_.is_pipeline()) Reject("it has `earlier`, which needs a pipeline");
    const Output& output = FindOutput(program_, tensor.earlier());
    return {{output.spec, {}}, output.value};
  }

  Operand AddInput(std::string_view name, const v1::Tensor& tensor, Origin origin,
                   TensorSpec spec) {
    const int value = AddValue(name, {.origin = origin, .dtype = spec.dtype});
    program_.inputs.push_back({value, step_number(), name, spec});
    tensors_.push_back(&tensor);
    return {{std::move(spec), {}}, value};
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
  ItemCount item_count_;
};

// Copies a step without its elements, its handles and its places in buffers.
void Strip(const v1::ComputeRequest& step, v1::ComputeRequest& bare) {
  bare = step;
  for (const FieldDescriptor* field : FieldsOf(*OperationIn(step))) {
    if (field->message_type() != v1::Tensor::descriptor()) continue;
    v1::Tensor& tensor = OperandIn(bare, field->name());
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
  constexpr int64_t kForAStep = 4 << 10;
  constexpr int64_t kForAValue = 384;
  int64_t bytes = (std::max(std::ssize(computations), std::ssize(steps)) * kForAStep) +
                  (std::ssize(values) * kForAValue);
  for (const auto& [plan, tensors, step] : computations) {
    if (plan.mix)
      bytes += plan.mix->heap_bytes() + (std::ssize(plan.item_costs) * int64_t{sizeof(Cost)});
  }
  return bytes;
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
