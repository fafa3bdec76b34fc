// What a worker needs to know of an array step: a nest of loops, and where in each tensor they go.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"
#include "core/functions.h"
#include "core/shape.h"

namespace linalgd {

// `Assign` and `Put` begin with a copy of their first operand, which is dense.
enum class ArrayStep : uint8_t {
  kMap,
  kReduce,
  kScan,
  kSort,
  kTake,
  kPut,
  kAssign,
  kJoin,
  kArange
};

// The numbers are those of linalgd.v1.Reduction.
enum class Reduction : uint8_t {
  kNone,
  kSum,
  kProduct,
  kMin,
  kMax,
  kArgmin,
  kArgmax,
  kMean,
  kVariance,
};

// Entry (i, j, ...) of the loops is element offset + i steps[0] + j steps[1] + ... of a tensor.
struct Strides {
  int64_t offset = 0;
  std::array<int64_t, kMaxRank> steps{};

  bool operator==(const Strides&) const = default;
};

struct ArrayWork {
  static constexpr int kOperands = 3;

  ArrayStep step = ArrayStep::kMap;
  Function function = Function::kNone;
  Reduction reduction = Reduction::kNone;
  bool descending = false;
  DType dtype = DType::kNone;  // In which it computes.
  double correction = 0;

  int rank = 0;
  uint32_t axes = 0;  // A bit for each axis that the step works along.
  std::array<int64_t, kMaxRank> extents{};
  std::array<Strides, kOperands> operands;
  Strides result;
  // For a join, each operand's length along the axis. For `Take` and `Put`, that of the first.
  std::array<int64_t, kOperands> lengths{};
  int64_t index_step = 0;  // How far an index of 1 moves.

  int64_t count() const { return Product(std::span(extents).first(rank)); }
  bool operator==(const ArrayWork&) const = default;
};

}  // namespace linalgd
