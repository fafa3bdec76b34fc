#pragma once

#include <array>
#include <string_view>

#include "linalgd/operations.h"
#include "ops/plan.h"

namespace linalgd::detail {

struct Prepared {
  v1::ComputeRequest header;  // With the operands' types and shapes.
  std::array<Tensor, kMaxOperands> operands;
  Plan plan;
};

// Promotes the operands, and checks them as the server will. Throws std::invalid_argument.
Prepared Prepare(const Request& request);

// The message of the operand that has this name.
v1::Tensor& OperandIn(v1::ComputeRequest& header, std::string_view name);
void SetSpec(const Tensor& tensor, v1::Tensor& message);

}  // namespace linalgd::detail
