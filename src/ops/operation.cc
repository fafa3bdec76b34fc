#include "ops/operation.h"

#include <algorithm>

#include "ops/array_plans.h"

namespace linalgd {

int Operation::IndexOf(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &Parameter::name);
  return found == operands.end() ? -1 : static_cast<int>(found - operands.begin());
}

const Operation& OperationOf(Op op) { return AllOperations()[static_cast<size_t>(op)]; }

const Operation* FindOperation(std::string_view name) {
  for (const auto all : {AllOperations(), AllArraySteps()}) {
    const auto found = std::ranges::find(all, name, &Operation::name);
    if (found != all.end()) return &*found;
  }
  return nullptr;
}

}  // namespace linalgd
