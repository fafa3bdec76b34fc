#pragma once

#include <cstdint>
#include <limits>

#include "backend/routines/primitives.h"

namespace linalgd::routines {

// The largest sum of the moduli in a column. It is Inf for a matrix that holds NaN.
template <class Device, class T>
Stack<double> OneNorms(Device& device, Stack<T> a) {
  const Stack<double> sums = NewStack<double>(device, a.count, a.cols);
  const Stack<double> norms = NewStack<double>(device, a.count, 1);
  device.Reduce(
      a.count * a.cols, a.rows, 0.0,
      [=] LINALGD_HD(int64_t c, int64_t i) { return double{Abs(a(c / a.cols, i, c % a.cols))}; },
      Plus(),
      [=] LINALGD_HD(int64_t c, double sum) {
        sums.data[c] = std::fmin(sum, std::numeric_limits<double>::infinity());
      });
  device.Reduce(
      a.count, a.cols, 0.0, [=] LINALGD_HD(int64_t b, int64_t j) { return sums(b, j); }, Larger(),
      [=] LINALGD_HD(int64_t b, double largest) { norms(b) = largest; });
  return norms;
}

}  // namespace linalgd::routines
