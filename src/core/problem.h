// What a worker needs to know of a call, or of a piece of one. It is plain data, so that it can
// cross to another process.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "core/array_work.h"
#include "core/dtype.h"
#include "core/op.h"
#include "core/options.h"
#include "core/shape.h"

namespace linalgd {

// A call's tensors are numbered: operands, then outputs, then `info`.
inline constexpr int kFirstOutput = kMaxOperands;
inline constexpr int kInfoTensor = kMaxOperands + kMaxOutputs;
inline constexpr int kTensors = kInfoTensor + 1;

template <class T>
using PerTensor = std::array<T, kTensors>;

// One matrix of a tensor. A vector has one column.
struct MatrixSpec {
  DType dtype = DType::kNone;
  int64_t rows = 0;
  int64_t cols = 0;

  int64_t bytes() const { return rows * cols * SizeOf(dtype); }
  bool operator==(const MatrixSpec&) const = default;
};

// Everything but the batch. Calls of one kind can run as one, unless they are array steps. Those
// have no `info` and a batch of one, in which each tensor is one column.
struct Kind {
  Op op = Op::kSolve;
  Options options;
  PerTensor<MatrixSpec> matrices;
  ArrayWork array;

  DType dtype() const { return matrices[0].dtype; }
  bool operator==(const Kind&) const = default;
};

// The broadcast batch. Neighbouring axes that all operands treat alike are joined, so a batch
// without broadcasting has one axis.
struct Batch {
  int rank = 1;
  std::array<int64_t, kMaxRank> extents{};
  // Bit `axis` is set where an operand repeats along that axis instead of having it.
  std::array<uint16_t, kMaxOperands> repeats{};

  static Batch Dense(int64_t count) { return {.extents = {count}}; }
  // `shape` is the broadcast of `operands`, each of which is an operand's leading axes.
  static Batch Of(const Shape& shape, const std::array<Shape, kMaxOperands>& operands);

  bool Repeats(int tensor, int axis) const {
    return tensor < kMaxOperands && (repeats.at(tensor) >> axis & 1) != 0;
  }
  int64_t count() const { return CountOf(kInfoTensor); }
  // How many matrices a tensor really holds.
  int64_t CountOf(int tensor) const;
  // How many of a tensor's matrices lie between neighbours along each axis.
  std::array<int64_t, kMaxRank> StepsOf(int tensor) const;
};

struct Problem {
  Kind kind;
  Batch batch;

  int64_t BytesOf(int tensor) const {
    return batch.CountOf(tensor) * kind.matrices.at(tensor).bytes();
  }
  int64_t bytes() const;
  bool broadcasts() const;
};
static_assert(std::is_trivially_copyable_v<Problem>);

// A run of a problem's matrices that is a problem itself, with each tensor contiguous.
struct Piece {
  Problem problem;
  PerTensor<int64_t> offsets;  // Bytes from the start of each of the whole's tensors.
};

// The longest piece that starts at matrix `begin` and has at most `most` >= 1 matrices.
Piece Slice(const Problem& whole, int64_t begin, int64_t most);

}  // namespace linalgd
