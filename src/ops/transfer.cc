#include "ops/transfer.h"

#include "ops/operation.h"

namespace linalgd {
namespace {

const Operation& TransferOperation() {
  static const Operation kTransfer{Op::kArray, "transfer", {{"a"}}, nullptr};
  return kTransfer;
}

}  // namespace

Plan PlanTransfer(DType dtype, int64_t bytes) {
  const int64_t elements = bytes / SizeOf(dtype);
  Plan plan{.operation = &TransferOperation(),
            .problem = {{.op = Op::kArray}, Batch::Dense(elements)},
            .batch_shape = {elements},
            .output_names = {"a"}};
  for (const int tensor : {0, kFirstOutput}) {
    plan.problem.kind.matrices.at(tensor) = {dtype, 1, 1};
    plan.tensors.at(tensor) = {dtype, {elements}};
  }
  return plan;
}

bool IsTransfer(const Plan& plan) { return plan.operation == &TransferOperation(); }

}  // namespace linalgd
