#pragma once

#include <cstdint>

#include "backend/routines/primitives.h"

namespace linalgd::routines {

// V diag(values) V^H, whose triangles agree only to rounding.
template <class Device, class T>
Stack<T> Recompose(Device& device, Stack<T> v, Stack<Real<T>> values) {
  const Stack<T> scaled = NewStack<T>(device, v.count, v.rows, v.cols);
  device.ForEach(v.count, v.rows, v.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    scaled(b, i, j) = v(b, i, j) * values(b, j);
  });
  const Stack<T> product = NewStack<T>(device, v.count, v.rows, v.rows);
  Gemm(device, {.a = scaled, .b = v, .trans_b = Transpose::kConjugate}, product);
  return product;
}

}  // namespace linalgd::routines
