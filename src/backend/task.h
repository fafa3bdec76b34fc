// A problem whose tensors are within a device's reach.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/stack.h"
#include "core/problem.h"

namespace linalgd {

// The rounding errors of QR grow with the length of its columns, and the default cutoff of a rank
// with them. Longer columns than this are folded (routines/fold.h), so both stop growing here.
inline constexpr int64_t kLongestColumn = 2048;

class Task {
 public:
  using Maps = std::array<BatchMap, kMaxOperands>;

  Task(const Problem& problem, const PerTensor<std::byte*>& tensors, const Maps& maps)
      : problem_(problem), tensors_(tensors), maps_(maps) {}

  const Problem& problem() const { return problem_; }
  Op op() const { return problem_.kind.op; }
  DType dtype() const { return problem_.kind.dtype(); }
  const Options& options() const { return problem_.kind.options; }
  int64_t count() const { return problem_.batch.count(); }
  const MatrixSpec& spec(int tensor) const { return problem_.kind.matrices.at(tensor); }
  bool Has(int tensor) const { return spec(tensor).dtype != DType::kNone; }
  BatchMap map(int operand) const { return maps_.at(operand); }

  // The distinct matrices of a tensor. Operands must not be written.
  template <class T>
  Stack<T> Distinct(int tensor) const {
    return Stack<T>::RowMajor(reinterpret_cast<T*>(tensors_.at(tensor)),
                              problem_.batch.CountOf(tensor), spec(tensor).rows, spec(tensor).cols);
  }
  // Broadcasts something that has one entry for each distinct matrix of an operand.
  template <class T>
  Stack<T> Spread(int operand, const Stack<T>& distinct) const {
    return distinct.Through(map(operand), count());
  }
  template <class T>
  Stack<T> Operand(int operand) const {
    return Spread(operand, Distinct<T>(operand));
  }
  template <class T>
  Stack<T> Output(int output) const {
    return Distinct<T>(kFirstOutput + output);
  }
  // Singular values up to this share of the largest count as zero.
  template <class T>
  double Rcond() const {
    const int64_t longer = std::min(std::max(spec(0).rows, spec(0).cols), kLongestColumn);
    return options().rcond.value_or(static_cast<double>(longer) * kEpsilon<T>);
  }
  Infos info() const { return Distinct<int32_t>(kInfoTensor); }

 private:
  Problem problem_;
  PerTensor<std::byte*> tensors_;
  Maps maps_;
};

}  // namespace linalgd
