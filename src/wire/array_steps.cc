#include "wire/array_steps.h"

#include "core/error.h"

namespace linalgd::wire {

View ToView(const v1::View& message) {
  return {{message.shape().begin(), message.shape().end()},
          {message.strides().begin(), message.strides().end()},
          message.offset()};
}

Plan PlanArrayStep(const v1::ComputeRequest& request, const ArrayOperands& operands) {
  const auto dtype = [](const auto& step) { return static_cast<DType>(step.dtype()); };
  const auto reduction = [](const auto& step) { return static_cast<Reduction>(step.reduction()); };
  const Viewed& a = operands[0];
  switch (request.operation_case()) {
    case v1::ComputeRequest::kMap: {
      const v1::Map& step = request.map();
      return PlanMap(static_cast<Function>(step.function()), operands, dtype(step));
    }
    case v1::ComputeRequest::kReduce: {
      const v1::Reduce& step = request.reduce();
      return PlanReduce(reduction(step), a, step.axes(), step.correction(), dtype(step));
    }
    case v1::ComputeRequest::kScan: {
      const v1::Scan& step = request.scan();
      return PlanScan(reduction(step), a, step.axis(), dtype(step));
    }
    case v1::ComputeRequest::kSort:
      return PlanSort(a, request.sort().axis(), request.sort().descending());
    case v1::ComputeRequest::kTake:
      return PlanTake(a, operands[1], request.take().axis());
    case v1::ComputeRequest::kPut:
      return PlanPut(operands, request.put().axis());
    case v1::ComputeRequest::kAssign:
      if (!request.assign().has_into()) Reject("`into` is missing");
      return PlanAssign(a, operands[1], ToView(request.assign().into()));
    case v1::ComputeRequest::kJoin:
      return PlanJoin(operands, request.join().axis(), dtype(request.join()));
    default:
      return PlanArange(request.arange().count(), dtype(request.arange()));
  }
}

}  // namespace linalgd::wire
