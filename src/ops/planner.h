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

  // The shape of a result that has `rows` entries for each column.
  Shape WithRows(int64_t rows) const { return is_vector ? Shape{rows} : Shape{rows, count}; }
};

// A product of sizes in floating point, for costs.
constexpr double Volume(int64_t a, int64_t b, int64_t c = 1) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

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
  // `rows` is the number of rows of operand 0, which the operand must match.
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
  void CheckRcond() const;

  // `axes` follow those of the batch.
  void Output(std::string_view name, DType dtype, const Shape& axes);
  void Output(std::string_view name, const Shape& axes) { Output(name, dtype(), axes); }
  void SetCost(const Cost& cost) { plan_.cost = cost; }

  Plan Finish() &&;

 private:
  void CheckOperand(int operand) const;
  int64_t AxisFromEnd(int operand, int place, std::string_view layout) const;
  void AddResult(int tensor, std::string_view name);

  Plan plan_;
};

}  // namespace linalgd
