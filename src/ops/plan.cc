#include "ops/plan.h"

#include <algorithm>

#include "core/error.h"
#include "ops/operation.h"
#include "ops/option_value.h"
#include "ops/planner.h"

namespace linalgd {

bool Plan::needs_worker() const {
  return problem.batch.count() > 0 && problem.bytes() > problem.BytesOf(kInfoTensor);
}

Cause Plan::CauseOf(int32_t info, int64_t matrix) const {
  if (info == 0) return Cause::kNone;
  if (info == kInfoNotFinite) return Cause::kNotFinite;
  if (info == kInfoInvalidPivots) return Cause::kInvalidPivots;
  if (info == kInfoOverflow) return Cause::kOverflow;
  const int64_t order = (mix ? mix->ShapeOf(matrix) : problem.kind.matrices)[0].rows;
  const Cause cause = info > order && operation->beyond_order != Cause::kNone
                          ? operation->beyond_order
                          : operation->positive_info;
  if (info < 0 || cause == Cause::kNone) {
    Fail(Reason::kInternal, "a worker gave ", operation->name, " the impossible info ", info);
  }
  return cause;
}

std::string_view Plan::NameOf(int tensor) const {
  if (tensor < kFirstOutput) return operation->operands.at(tensor).name;
  return tensor < kInfoTensor ? output_names.at(tensor - kFirstOutput) : "info";
}

std::string Plan::Describe() const {
  if (!tensors[0].present()) return Cat(problem.kind.array.count(), " elements");
  std::string text(Name(problem.kind.dtype()));
  if (mix) {
    const MatrixSpec& longest = mix->Longest()[0];
    return Cat(text, ", ", count(), " items up to ", ToString({longest.rows, longest.cols}));
  }
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    if (tensors.at(operand).present()) text += ' ' + ToString(tensors.at(operand).shape);
  }
  return text;
}

Plan MakePlan(const Operation& operation, const Operands& operands, const Options& options) {
  const auto make = [&] {
    Planner planner(operation, operands, options);
    CheckRequiredOptions(operation.op, options);
    operation.plan(planner);
    return std::move(planner).Finish();
  };
  return Within(make, operation.name);
}

}  // namespace linalgd
