// The vocabulary in which a descriptor checks a call. Every method throws Error on a mismatch.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "ops/operation.h"
#include "ops/plan.h"

namespace linalgd {

struct Extent {
  int64_t rows;
  int64_t cols;
};

// A right-hand side, which may be a matrix or a vector.
struct Columns {
  int64_t count;
  bool is_vector;

  // The shape of a result that has these axes for each column.
  Shape After(Shape axes) const {
    if (!is_vector) axes.push_back(count);
    return axes;
  }
};

class Planner {
 public:
  // Checks presence, types and the soundness of each shape.
  Planner(const Operation& operation, const Operands& operands, const Options& options);

  DType dtype() const { return plan_.tensors[0].dtype; }
  const Options& options() const { return plan_.problem.kind.options; }
  bool Has(int operand) const { return plan_.tensors.at(operand).present(); }
  const Shape& ShapeOf(int operand) const { return plan_.tensors.at(operand).shape; }

  // Each operand is declared by one of these. Its other axes are its batch.
  Extent Matrix(int operand);
  int64_t Square(int operand);
  int64_t Vector(int operand);
  // In these five, the size that the operand must have is one of operand 0.
  void VectorOfLength(int operand, int64_t length);
  void SquareOfOrder(int operand, int64_t order);
  Extent MatrixWithRows(int operand, int64_t rows);
  Extent MatrixWithColumns(int operand, int64_t cols);
  Columns RightHandSide(int operand, int64_t rows);
  // Takes the last `axes` axes as one matrix of the given size.
  void Declare(int operand, int axes, Extent extent);

  // Rejects an operand, saying what it `must`: "be square".
  template <class... Parts>
  [[noreturn]] void Refuse(int operand, const Parts&... must) const {
    Reject(Mention(operand), " must ", must...);
  }
  // "`a` of shape (2, 3)".
  std::string Mention(int operand) const;

  // `axes` follow those of the batch.
  void Output(std::string_view name, DType dtype, const Shape& axes);
  void Output(std::string_view name, const Shape& axes) { Output(name, dtype(), axes); }
  // Has a variant of the operation run in its place.
  void Become(Op variant) { plan_.problem.kind.op = variant; }
  void SetCost(const Cost& cost) { plan_.cost = cost; }

  Plan Finish() &&;

 private:
  void CheckOperand(int operand) const;
  int64_t AxisFromEnd(int operand, int place, std::string_view layout) const;
  void AddResult(int tensor, std::string_view name);

  Plan plan_;
};

}  // namespace linalgd
