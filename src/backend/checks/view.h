// One matrix of an operand or an output, as a check reads it. Its type is known only at run time,
// and its entries come out as complex doubles, so one compiled check serves all four types.
#pragma once

#include <cstdint>
#include <limits>

#include "backend/stack.h"
#include "core/options.h"

namespace linalgd::checks {

using Number = Complex<double>;

// As VisitScalar, on a GPU too.
template <class Visit>
LINALGD_HD auto OfType(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit(float());
  if (dtype == DType::kFloat64) return visit(double());
  if (dtype == DType::kComplex64) return visit(Complex<float>());
  return visit(Complex<double>());
}

struct View {
  const std::byte* data;
  int rows;
  int cols;
  int row_step;
  int col_step;
  Pattern pattern;
  DType dtype;
  bool conjugate = false;
  bool unitary = false;  // Its norm counts as 1.

  LINALGD_HD bool single() const { return RealOf(dtype) == DType::kFloat32; }
  // The least normal number of its type, and the largest.
  LINALGD_HD double tiny() const {
    return single() ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  }
  LINALGD_HD double huge() const {
    return single() ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  }

  // Rounding among subnormal numbers is as coarse as it is at the least normal one. So no norm
  // counts as less than this.
  LINALGD_HD double least_norm() const { return tiny() * (rows + cols); }
  LINALGD_HD bool is_diagonal() const {
    return !pattern.below && !pattern.above && pattern.diagonal == Pattern::kStored;
  }

  // The stored entry, whatever `pattern` says.
  LINALGD_HD Number operator()(int i, int j = 0) const {
    return Flat((int64_t{i} * row_step) + (int64_t{j} * col_step));
  }
  LINALGD_HD Number Flat(int64_t place) const {
    return OfType(dtype, [&](auto zero) {
      return Convert<Number>(reinterpret_cast<const decltype(zero)*>(data)[place]);
    });
  }
  // These two are for a column of that kind.
  LINALGD_HD double RealAt(int i) const {
    return single() ? reinterpret_cast<const float*>(data)[i]
                    : reinterpret_cast<const double*>(data)[i];
  }
  // A client may rewrite it in shared memory, so the value that is tested must be the one used.
  LINALGD_HD int32_t Integer(int i = 0) const {
    return reinterpret_cast<const volatile int32_t*>(data)[i];
  }

  LINALGD_HD View Only(Pattern read) const {
    View view = *this;
    view.pattern = read;
    return view;
  }
  LINALGD_HD View Unitary() const {
    View view = *this;
    view.unitary = true;
    return view;
  }
  LINALGD_HD View Apply(Transpose trans) const {
    if (trans == Transpose::kNo) return *this;
    const Pattern mirrored{pattern.above, pattern.below, pattern.diagonal, pattern.hermitian};
    const bool conjugated = conjugate != (trans == Transpose::kConjugate);
    return {data, cols, rows, col_step, row_step, mirrored, dtype, conjugated, unitary};
  }
  LINALGD_HD View Adjoint() const { return Apply(Transpose::kConjugate); }
  // The leading block.
  LINALGD_HD View Corner(int height, int width) const {
    return {data, height, width, row_step, col_step, pattern, dtype, conjugate, unitary};
  }
  LINALGD_HD View Column(int j) const {
    View view = Corner(rows, 1);
    view.data += int64_t{j} * col_step * BytesOf(dtype);
    return view;
  }
  // The matrix that has this column on its diagonal.
  LINALGD_HD View Diagonal(int height, int width) const {
    return {data, height, width, 1, 0, {false, false}, dtype};
  }

  LINALGD_HD static int BytesOf(DType dtype) {
    if (dtype == DType::kComplex128) return 16;
    return dtype == DType::kFloat64 || dtype == DType::kComplex64 ? 8 : 4;
  }
};

}  // namespace linalgd::checks
