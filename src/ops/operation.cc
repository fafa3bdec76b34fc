#include "ops/operation.h"

#include <algorithm>

#include "ops/families.h"

namespace linalgd {

int Operation::IndexOf(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &Parameter::name);
  return found == operands.end() ? -1 : static_cast<int>(found - operands.begin());
}

std::span<const Operation> AllOperations() {
  static const std::vector<Operation> kAll = [] {
    std::vector<Operation> all;
    for (const auto family :
         {DirectOperations, OrthogonalOperations, SpectralOperations, ArithmeticOperations}) {
      for (Operation& operation : family()) all.push_back(std::move(operation));
    }
    std::ranges::sort(all, {}, &Operation::op);
    return all;
  }();
  return kAll;
}

const Operation& OperationOf(Op op) { return AllOperations()[static_cast<size_t>(op)]; }

const Operation* FindOperation(std::string_view name) {
  const auto all = AllOperations();
  const auto found = std::ranges::find(all, name, &Operation::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace linalgd
