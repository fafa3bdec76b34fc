#include "ops/planner.h"

#include <algorithm>
#include <limits>

namespace linalgd {

Planner::Planner(const Operation& operation, const Operands& operands, const Options& options) {
  plan_.operation = &operation;
  plan_.problem.kind.op = operation.op;
  plan_.problem.kind.options = options;
  std::ranges::copy(operands, plan_.tensors.begin());
  for (int operand = 0; operand < std::ssize(operation.operands); ++operand) CheckOperand(operand);
}

void Planner::CheckOperand(int operand) const {
  const auto& [name, role, reads_views] = plan_.operation->operands[operand];
  const TensorSpec& tensor = plan_.tensors.at(operand);
  if (!tensor.present()) {
    if (role != Role::kOptional) Reject("the operand `", name, "` is missing");
    return;
  }
  if (tensor.shape.size() > kMaxRank) {
    Reject("`", name, "` has ", tensor.shape.size(), " axes; the most is ", kMaxRank);
  }
  if (std::ranges::any_of(tensor.shape, [](int64_t axis) { return axis < 0; })) {
    Refuse(operand, "have no negative axis");
  }
  if (!Fits(tensor)) Reject(Mention(operand), " is too large: its size overflows");

  if (role == Role::kPivots) {
    if (tensor.dtype != DType::kInt32) {
      Reject("`", name, "` has dtype ", Name(tensor.dtype), "; expected int32");
    }
  } else if (tensor.dtype == DType::kInt32) {
    Reject("`", name, "` has dtype int32; expected float32, float64, complex64 or complex128");
  } else if (tensor.dtype != dtype()) {
    Reject("`", name, "` has dtype ", Name(tensor.dtype), "; expected ", Name(dtype()),
           ", the dtype of `", plan_.operation->operands[0].name, "`");
  }
}

std::string Planner::Mention(int operand) const {
  return Cat("`", plan_.operation->operands[operand].name, "` of shape ",
             ToString(ShapeOf(operand)));
}

int64_t Planner::AxisFromEnd(int operand, int place, std::string_view layout) const {
  // LAPACK and several GPU routines count rows and columns in 32 bits.
  constexpr int64_t kLongest = std::numeric_limits<int32_t>::max();
  const Shape& shape = ShapeOf(operand);
  if (std::ssize(shape) < place) Refuse(operand, "have at least ", layout);
  const int64_t axis = shape[shape.size() - place];
  if (axis > kLongest) Refuse(operand, "have at most ", kLongest, " rows and columns");
  return axis;
}

Extent Planner::Matrix(int operand) {
  constexpr std::string_view kLayout = "2 axes: (..., rows, columns)";
  const Extent extent{AxisFromEnd(operand, 2, kLayout), AxisFromEnd(operand, 1, kLayout)};
  Declare(operand, 2, extent);
  return extent;
}

int64_t Planner::Square(int operand) {
  const auto [rows, cols] = Matrix(operand);
  if (rows != cols) Refuse(operand, "be square in its last two axes");
  return rows;
}

int64_t Planner::Vector(int operand) {
  const int64_t length = AxisFromEnd(operand, 1, "1 axis");
  Declare(operand, 1, {length, 1});
  return length;
}

void Planner::VectorOfLength(int operand, int64_t length) {
  if (Vector(operand) != length) {
    Refuse(operand, "have ", length, " entries in its last axis to match ", Mention(0));
  }
}

void Planner::SquareOfOrder(int operand, int64_t order) {
  if (Square(operand) != order) Refuse(operand, "have the order ", order, " of ", Mention(0));
}

Extent Planner::MatrixWithRows(int operand, int64_t rows) {
  const Extent extent = Matrix(operand);
  if (extent.rows != rows) Refuse(operand, "have ", rows, " rows to match ", Mention(0));
  return extent;
}

Extent Planner::MatrixWithColumns(int operand, int64_t cols) {
  const Extent extent = Matrix(operand);
  if (extent.cols != cols) Refuse(operand, "have ", cols, " columns to match ", Mention(0));
  return extent;
}

Columns Planner::RightHandSide(int operand, int64_t rows) {
  const bool is_vector = options().vector || ShapeOf(operand).size() <= 1;
  const Extent extent = is_vector ? Extent{Vector(operand), 1} : Matrix(operand);
  if (extent.rows != rows) {
    const bool meant_vectors = !is_vector && extent.cols == rows;
    Refuse(operand, "have ", rows, is_vector ? " entries in its last axis" : " rows", " to match ",
           Mention(0), ", not ", extent.rows,
           meant_vectors ? "; set `vector` if it is a stack of vectors" : "");
  }
  return {extent.cols, is_vector};
}

void Planner::Declare(int operand, int axes, Extent extent) {
  const TensorSpec& tensor = plan_.tensors.at(operand);
  plan_.operand_batches.at(operand).assign(tensor.shape.begin(), tensor.shape.end() - axes);
  plan_.problem.kind.matrices.at(operand) = {tensor.dtype, extent.rows, extent.cols};
}

void Planner::Output(std::string_view name, DType dtype, const Shape& axes) {
  plan_.tensors.at(kFirstOutput + plan_.output_count()) = {dtype, axes};
  plan_.output_names.push_back(name);
}

void Planner::AddResult(int tensor, std::string_view name) {
  TensorSpec& result = plan_.tensors.at(tensor);
  const Shape axes = result.shape;
  result.shape.insert(result.shape.begin(), plan_.batch_shape.begin(), plan_.batch_shape.end());
  if (result.shape.size() > kMaxRank) {
    Reject("`", name, "` would have ", result.shape.size(), " axes; the most is ", kMaxRank);
  }
  if (!Fits(result)) {
    Fail(Reason::kCallTooLarge, "`", name, "` would have the shape ", ToString(result.shape),
         ", whose size overflows and passes any --host-memory");
  }
  const int64_t cols = axes.size() == 2 ? axes[1] : 1;
  plan_.problem.kind.matrices.at(tensor) = {result.dtype,
                                            axes.size() == 2 ? axes[0] : Product(axes), cols};
}

Plan Planner::Finish() && {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    auto shape = Broadcast(plan_.batch_shape, plan_.operand_batches.at(operand));
    if (!shape) {
      Refuse(operand, "have a batch that broadcasts with ", ToString(plan_.batch_shape), ", not ",
             ToString(plan_.operand_batches.at(operand)));
    }
    plan_.batch_shape = *std::move(shape);
  }
  for (int output = 0; output < plan_.output_count(); ++output) {
    AddResult(kFirstOutput + output, plan_.output_names[output]);
  }
  plan_.tensors[kInfoTensor].dtype = DType::kInt32;
  AddResult(kInfoTensor, "info");
  plan_.problem.batch = Batch::Of(plan_.batch_shape, plan_.operand_batches);
  return std::move(plan_);
}

}  // namespace linalgd
