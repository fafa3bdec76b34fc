// These read their operands where they lie, and let NaN and Inf through.
#pragma once

#include <cstdint>

#include "backend/routines/primitives.h"
#include "backend/task.h"

namespace linalgd::routines {

template <class T, class Device>
void Matmul(Device& device, const Task& task) {
  const Options& options = task.options();
  // A row-major matrix is its transpose in column-major order, and (a b)^T = b^T a^T.
  const Product<T> product{task.Operand<T>(1).Transposed(), task.Operand<T>(0).Transposed(),
                           options.trans_b, options.trans_a,
                           FromParts<T>(options.alpha, options.alpha_imag)};
  const Stack<T> out =
      Stack<T>::ColumnMajor(task.Output<T>(0).data, task.count(),
                            product.trans_a == Transpose::kNo ? product.a.rows : product.a.cols,
                            product.trans_b == Transpose::kNo ? product.b.cols : product.b.rows);

  const T beta = FromParts<T>(options.beta, options.beta_imag);
  const bool add = task.Has(2) && beta != T(0);
  if (add) {
    const Stack<T> c = task.Operand<T>(2).Transposed();
    device.ForEach(out.count, out.rows, out.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
      out(b, i, j) = Scaled(c(b, i, j), beta);
    });
  }
  Gemm(device, product, out, add);
}

template <class T, class Device>
void Add(Device& device, const Task& task) {
  const Stack<T> first = task.Operand<T>(0);
  const Stack<T> second = task.Operand<T>(1);
  const Stack<T> sum = task.Output<T>(0);
  const T alpha = FromParts<T>(task.options().alpha, task.options().alpha_imag);
  device.ForEach(sum.count, first.rows, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    sum.Matrix(b)[k] = first(b, k) + Scaled(second(b, k), alpha);
  });
}

template <class T, class Device>
void Sum(Device& device, const Task& task) {
  const Stack<T> a = task.Distinct<T>(0);
  T* sums = task.Output<T>(0).data;
  device.Reduce(
      a.count * a.cols, a.rows, Wide<T>(0),
      [=] LINALGD_HD(int64_t c, int64_t i) {
        return Convert<Wide<T>>(a.cols == 1 ? a(c, i) : a(c / a.cols, i, c % a.cols));
      },
      Plus(), [=] LINALGD_HD(int64_t c, Wide<T> sum) { sums[c] = Convert<T>(sum); });
}

}  // namespace linalgd::routines
