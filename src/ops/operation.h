// The descriptors of the operations, which drive decoding, checking, cutting and metrics. They are
// generated from operations.yaml.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/info.h"
#include "core/problem.h"

namespace linalgd {

class Planner;

// A vector and pivots are required, and have one axis after the batch.
enum class Role : uint8_t { kRequired, kOptional, kVector, kPivots };

struct Parameter {
  std::string_view name;  // The field's name in the proto.
  Role role = Role::kRequired;
  bool reads_views = false;  // Otherwise a view is copied first.
};

struct Operation {
  Op op;
  std::string_view name;  // The name in the proto's `oneof`.
  std::vector<Parameter> operands;
  // Checks the operands, and declares the outputs and the cost.
  void (*plan)(Planner&);
  // What an `info` above 0 means, and one above the order of the first operand if that differs.
  Cause positive_info = Cause::kNone;
  Cause beyond_order = Cause::kNone;

  // The place of an operand in `operands`, or -1.
  int IndexOf(std::string_view operand) const;
};

std::span<const Operation> AllOperations();
// Not of a variant.
const Operation& OperationOf(Op op);
// An operation or an array step, or null.
const Operation* FindOperation(std::string_view name);

}  // namespace linalgd
