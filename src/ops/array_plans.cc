#include "ops/array_plans.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "core/costly.h"
#include "core/error.h"
#include "ops/conversion.h"

namespace linalgd {
namespace {

static_assert(ArrayWork::kOperands <= kMaxOperands);

// Working out where an element lies costs more than most of what is done to it.
constexpr double kFlopsForAnElement = 16;
// The remainder of a huge number by a tiny one takes a CPU over a microsecond.
constexpr double kPassesOfACostlyFunction = 16;

// A step is one job, which must end in its time. Memory bounds most steps, but a view that
// broadcasts can give these two many more elements than their operands have.
constexpr int64_t kMostTerms = int64_t{1} << 33;
constexpr int64_t kMostPuts = int64_t{1} << 30;

// One step's plan, as it is put together.
class ArrayPlanner {
 public:
  ArrayPlanner(ArrayStep step, const ArrayOperands& operands) : operands_(operands) {
    plan_.operation = &AllArraySteps()[static_cast<size_t>(step)];
    plan_.problem = {{.op = Op::kArray, .array = {.step = step}}, Batch::Dense(1)};
    for (int operand = 0; operand < std::ssize(plan_.operation->operands); ++operand) {
      const auto& [name, role, reads_views] = plan_.operation->operands[operand];
      if (operands.at(operand).present()) {
        SetTensor(operand, operands.at(operand).tensor);
      } else if (role != Role::kOptional) {
        Reject("the operand `", name, "` is missing");
      }
    }
  }

  ArrayWork& work() { return plan_.problem.kind.array; }

  template <class... Parts>
  [[noreturn]] void Refuse(int operand, const Parts&... must) const {
    Reject('`', plan_.NameOf(operand), "` of shape ", ToString(operands_.at(operand).shape()),
           " must ", must...);
  }
  [[noreturn]] void RefuseType(int operand, std::string_view expected) const {
    Reject('`', plan_.NameOf(operand), "` has dtype ", Name(operands_.at(operand).dtype()),
           "; expected ", expected);
  }

  // Marks an axis of the first operand as one that the step works along.
  int Along(int64_t given) {
    const int64_t rank = std::ssize(operands_[0].shape());
    if (given < -rank || given >= rank) {
      Reject("the axis ", given, " is out of range for `a` of shape ",
             ToString(operands_[0].shape()));
    }
    const int axis = static_cast<int>(given < 0 ? given + rank : given);
    if ((work().axes >> axis & 1) != 0) Reject("`axes` has the axis ", axis, " twice");
    work().axes |= 1U << axis;
    return axis;
  }

  // The type in which the operands from `first` on meet.
  DType Promote(int first = 0) const {
    std::vector<DType> dtypes;
    for (int operand = first; operand < ArrayWork::kOperands; ++operand) {
      const DType dtype = operands_.at(operand).dtype();
      if (dtype == DType::kUint64) RefuseType(operand, "another, since uint64 has no arithmetic");
      if (dtype != DType::kNone) dtypes.push_back(dtype);
    }
    return Promoted(dtypes);
  }

  // Sets the loops, and leads each operand through them.
  void Loop(const Shape& shape) {
    CheckSize({DType::kComplex128, shape});
    work().rank = static_cast<int>(shape.size());
    std::ranges::copy(shape, work().extents.begin());
    for (int operand = 0; operand < ArrayWork::kOperands; ++operand) {
      const View& view = operands_.at(operand).view;
      if (view.shape.size() <= shape.size())
        Lead(work().operands.at(operand), view.BroadcastTo(shape));
    }
    Lead(work().result, View::Dense(shape));
  }
  static void Lead(Strides& strides, const View& view) {
    strides = {view.offset};
    std::ranges::copy(view.strides, strides.steps.begin());
  }

  void Output(std::string_view name, const TensorSpec& spec) {
    CheckSize(spec);
    SetTensor(kFirstOutput + plan_.output_count(), spec);
    plan_.output_names.push_back(name);
  }

  void RequireAtMost(int64_t most) {
    for (const Viewed& operand : operands_) most = std::max(most, operand.tensor.elements());
    if (work().count() <= most) return;
    Fail(Reason::kTooMuchWork, "it goes through ", work().count(), " elements; the most is ", most);
  }

  Plan Finish(double passes = 1) && {
    plan_.cost.apply_flops = kFlopsForAnElement * passes * static_cast<double>(work().count());
    return std::move(plan_);
  }

 private:
  static void CheckSize(const TensorSpec& spec) {
    if (Fits(spec)) return;
    Fail(Reason::kCallTooLarge, "`result` would have the shape ", ToString(spec.shape),
         ", whose size overflows and passes any --host-memory");
  }

  void SetTensor(int tensor, const TensorSpec& spec) {
    plan_.tensors.at(tensor) = spec;
    plan_.problem.kind.matrices.at(tensor) = {spec.dtype, spec.elements(), 1};
  }

  const ArrayOperands operands_;
  Plan plan_;
};

DType Or(DType given, DType own) { return given != DType::kNone ? given : own; }

DType Floating(DType dtype) { return IsScalar(dtype) ? dtype : DType::kFloat64; }

// The type in which a function takes operands that meet in `dtype`.
DType WithinDomain(const FunctionTraits& function, DType dtype) {
  const Domain domain = function.domain;
  const bool real =
      domain == Domain::kOrdered || domain == Domain::kReal || domain == Domain::kRealFloating;
  const bool numbers = domain == Domain::kNumbers || domain == Domain::kReal;
  if ((real && IsComplex(dtype)) || (numbers && dtype == DType::kBool) ||
      (domain == Domain::kBits && IsScalar(dtype))) {
    Reject(function.name, " does not take ", Name(dtype));
  }
  return domain == Domain::kFloating || domain == Domain::kRealFloating ? Floating(dtype) : dtype;
}

DType Accumulated(DType dtype) { return IsScalar(dtype) ? dtype : DType::kInt64; }

// Checks `indices` against `a`, and returns the shape of what they take.
Shape PlanIndexing(ArrayPlanner& step, const Viewed& a, const Viewed& indices, int axis) {
  if (IsFloating(indices.dtype()) || indices.dtype() == DType::kBool)
    step.RefuseType(1, "integers");
  if (indices.shape().size() != a.shape().size()) {
    step.Refuse(1, "have the ", a.shape().size(), " axes of `a`");
  }
  Shape others = a.shape();
  others[axis] = 1;
  const std::optional<Shape> taken = Broadcast(others, indices.shape());
  if (!taken) step.Refuse(1, "broadcast with ", ToString(others));
  step.work().lengths[0] = a.shape()[axis];
  step.work().index_step = a.view.strides[axis];
  return *taken;
}

}  // namespace

std::span<const Operation> AllArraySteps() {
  static const std::vector<Operation> kAll = [] {
    const auto viewed = [](std::string_view name, Role role = Role::kRequired) {
      return Parameter{name, role, true};
    };
    const auto step = [](std::string_view name, std::vector<Parameter> operands) {
      return Operation{Op::kArray, name, std::move(operands), nullptr};
    };
    const Parameter a = viewed("a");
    const Parameter c = viewed("c", Role::kOptional);
    return std::vector{step("map", {a, viewed("b", Role::kOptional), c}),
                       step("reduce", {a}),
                       step("scan", {a}),
                       step("sort", {a}),
                       step("take", {a, viewed("indices")}),
                       step("put", {{"a"}, viewed("indices"), viewed("values")}),
                       step("assign", {{"a"}, viewed("values")}),
                       step("join", {a, viewed("b"), c}),
                       step("arange", {})};
  }();
  return kAll;
}

Plan PlanMap(Function function, const ArrayOperands& operands, DType dtype) {
  if (function == Function::kNone) Reject("`function` has no default and must be set");
  ArrayPlanner step(ArrayStep::kMap, operands);
  const FunctionTraits& traits = TraitsOf(function);
  Shape shape;
  for (int operand = 0; operand < ArrayWork::kOperands; ++operand) {
    if (operands.at(operand).present() != (operand < traits.operands)) {
      constexpr std::array kTaken = {"`a` alone", "`a` and `b`", "`a`, `b` and `c`"};
      Reject(traits.name, " takes ", kTaken.at(traits.operands - 1));
    }
    const std::optional<Shape> wider = Broadcast(shape, operands.at(operand).shape());
    if (!wider) step.Refuse(operand, "broadcast with ", ToString(shape));
    shape = *wider;
  }
  step.Loop(shape);
  step.work().function = function;
  DType own = operands[0].dtype();
  if (function != Function::kCopy) {
    const bool chooses = function == Function::kWhere;
    if (chooses && own != DType::kBool) step.RefuseType(0, "bool");
    const DType computed = WithinDomain(traits, step.Promote(chooses ? 1 : 0));
    const std::array kinds = {computed, RealOf(computed), ComplexOf(computed), DType::kBool};
    own = kinds.at(static_cast<size_t>(traits.gives));
    step.work().dtype = traits.gives == Gives::kComplex ? own : computed;
  }
  step.Output("result", {Or(dtype, own), shape});
  return std::move(step).Finish(IsCostly(function) ? kPassesOfACostlyFunction : 1);
}

Plan PlanReduce(Reduction reduction, const Viewed& a, std::span<const int64_t> axes,
                double correction, DType dtype) {
  if (reduction == Reduction::kNone) Reject("`reduction` has no default and must be set");
  if (!std::isfinite(correction)) Reject("`correction` is ", correction, "; expected a finite one");
  ArrayPlanner step(ArrayStep::kReduce, {a});
  step.Loop(a.shape());
  step.RequireAtMost(kMostTerms);
  bool has_no_terms = false;
  for (const int64_t axis : axes) has_no_terms |= a.shape()[step.Along(axis)] == 0;
  Shape shape;
  for (size_t axis = 0; axis < a.shape().size(); ++axis) {
    if ((step.work().axes >> axis & 1) == 0) shape.push_back(a.shape()[axis]);
  }

  const bool is_place = reduction == Reduction::kArgmin || reduction == Reduction::kArgmax;
  const bool is_extreme = is_place || reduction == Reduction::kMin || reduction == Reduction::kMax;
  if ((is_extreme || reduction == Reduction::kVariance) && IsComplex(a.dtype())) {
    step.RefuseType(0, "one that is not complex");
  }
  if (is_extreme && has_no_terms && (is_place || a.dtype() != DType::kBool)) {
    step.Refuse(0, "have an element along `axes` to find an extreme among");
  }
  const bool averages = reduction == Reduction::kMean || reduction == Reduction::kVariance;
  const DType computed = averages ? Floating(step.Promote()) : step.Promote();
  const DType own = is_place ? DType::kInt64 : is_extreme ? a.dtype() : Accumulated(computed);
  step.work().reduction = reduction;
  step.work().correction = correction;
  step.work().dtype = computed;
  step.Output("result", {Or(dtype, own), shape});
  return std::move(step).Finish();
}

Plan PlanScan(Reduction reduction, const Viewed& a, int64_t axis, DType dtype) {
  if (reduction != Reduction::kSum && reduction != Reduction::kProduct) {
    Reject("`reduction` must be REDUCTION_SUM or REDUCTION_PRODUCT");
  }
  ArrayPlanner step(ArrayStep::kScan, {a});
  step.Loop(a.shape());
  step.Along(axis);
  step.work().reduction = reduction;
  step.work().dtype = Accumulated(step.Promote());
  step.Output("result", {Or(dtype, step.work().dtype), a.shape()});
  return std::move(step).Finish(2);
}

Plan PlanSort(const Viewed& a, int64_t axis, bool descending) {
  ArrayPlanner step(ArrayStep::kSort, {a});
  if (IsComplex(a.dtype())) step.RefuseType(0, "one that is not complex");
  step.Loop(a.shape());
  const auto length = static_cast<uint64_t>(a.shape()[step.Along(axis)]);
  step.work().descending = descending;
  step.Output("result", {a.dtype(), a.shape()});
  step.Output("indices", {DType::kInt64, a.shape()});
  return std::move(step).Finish(2.0 * std::bit_width(length));
}

Plan PlanTake(const Viewed& a, const Viewed& indices, int64_t axis) {
  ArrayPlanner step(ArrayStep::kTake, {a, indices});
  const int along = step.Along(axis);
  const Shape shape = PlanIndexing(step, a, indices, along);
  step.Loop(shape);
  step.work().operands[0].steps.at(along) = 0;
  step.Output("result", {a.dtype(), shape});
  return std::move(step).Finish(2);
}

Plan PlanPut(const ArrayOperands& operands, int64_t axis) {
  ArrayPlanner step(ArrayStep::kPut, operands);
  const auto& [a, indices, values] = operands;
  const int along = step.Along(axis);
  Shape shape = PlanIndexing(step, a, indices, along);
  if (Broadcast(shape, values.shape()) != shape) step.Refuse(2, "broadcast to ", ToString(shape));
  step.Loop(shape);
  step.RequireAtMost(kMostPuts);
  shape[along] = a.shape()[along];
  if (shape != a.shape()) step.Refuse(1, "broadcast to `a` on all axes but ", along);
  ArrayPlanner::Lead(step.work().result, a.view);
  step.work().result.steps.at(along) = 0;
  step.Output("result", a.tensor);
  return std::move(step).Finish(6);
}

Plan PlanAssign(const Viewed& a, const Viewed& values, View into) {
  ArrayPlanner step(ArrayStep::kAssign, {a, values});
  into = View::Checked("into", std::move(into), a.tensor.elements());
  if (!into.IsOneToOne()) Reject("`into` may pick an element twice");
  if (Broadcast(into.shape, values.shape()) != into.shape) {
    step.Refuse(1, "broadcast to ", ToString(into.shape), ", the shape of `into`");
  }
  step.Loop(into.shape);
  ArrayPlanner::Lead(step.work().result, into);
  step.Output("result", a.tensor);
  return std::move(step).Finish();
}

Plan PlanJoin(const ArrayOperands& operands, int64_t axis, DType dtype) {
  ArrayPlanner step(ArrayStep::kJoin, operands);
  const int along = step.Along(axis);
  Shape shape = operands[0].shape();
  shape[along] = 0;
  for (int operand = 0; operand < ArrayWork::kOperands && operands.at(operand).present();
       ++operand) {
    Shape own = operands.at(operand).shape();
    if (own.size() == shape.size()) {
      step.work().lengths.at(operand) = std::exchange(own[along], shape[along]);
    }
    if (own != shape) step.Refuse(operand, "have the shape of `a` on all axes but ", along);
    if (dtype == DType::kNone && operands.at(operand).dtype() != operands[0].dtype()) {
      step.RefuseType(operand, "that of `a`, or a `dtype` for the step");
    }
    shape[along] += step.work().lengths.at(operand);
  }
  step.Loop(shape);
  step.Output("result", {Or(dtype, operands[0].dtype()), shape});
  return std::move(step).Finish();
}

Plan PlanArange(int64_t count, DType dtype) {
  if (count < 0) Reject("`count` is ", count, "; expected one that is not negative");
  ArrayPlanner step(ArrayStep::kArange, {});
  step.Loop({count});
  step.Output("result", {Or(dtype, DType::kInt64), {count}});
  return std::move(step).Finish();
}

}  // namespace linalgd
