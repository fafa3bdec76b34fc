#include "ops/operation.h"

#include <algorithm>

namespace linalgd {

int Operation::IndexOf(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &Parameter::name);
  return found == operands.end() ? -1 : static_cast<int>(found - operands.begin());
}

const Operation& OperationOf(Op op) { return AllOperations()[static_cast<size_t>(op)]; }

const Operation* FindOperation(std::string_view name) {
  const auto all = AllOperations();
  const auto found = std::ranges::find(all, name, &Operation::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace linalgd
