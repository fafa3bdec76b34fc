// Applies the Q of a QR factorization, a block of reflectors at a time, on Gemm. No GPU library
// does this for a batch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/routines/staging.h"

namespace linalgd::routines {

// Q = H(1) H(2) ..., where H(k) = I - tau(k) v v^H, and v is column k of `h` below a 1.
template <class T>
struct Reflectors {
  Stack<T> h;
  Stack<T> tau;
};

inline constexpr int64_t kWidestBlock = 64;

// Forms the triangle t for which a block of reflectors is I - V t V^H, from gram = V^H V.
template <class Device, class T>
void FormBlockFactor(Device& device, Stack<T> gram, Stack<T> tau, Stack<T> t) {
  device.ForEach(t.count, t.rows, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    T row[kWidestBlock];
    for (int j = 0; j < t.cols; ++j) {
      const T* overlaps = &gram(b, 0, j);
      T sum = T(i == j ? 1 : 0);
      for (int k = 0; k < j; ++k) sum = MinusProduct(sum, row[k], overlaps[k]);
      row[j] = sum * tau(b, j);
    }
    for (int j = 0; j < t.cols; ++j) t(b, i, j) = row[j];
  });
}

// Overwrites c with Q c or Q^H c. `q` is broadcast to c's batch.
template <class Device, class T>
void ApplyQ(Device& device, const Reflectors<T>& q, Apply apply, Stack<T> c) {
  constexpr Transpose kAdjoint = Transpose::kConjugate;
  const int64_t total = q.tau.rows;
  if (Ormqr(device, q.h, q.tau, apply, c)) return;
  // Wider blocks make better products, but forming t costs the cube of the width.
  int64_t block = std::min<int64_t>(total, c.cols >= 1024 ? kWidestBlock : kWidestBlock / 2);
  const bool shared = q.h.map.is_shared() && q.tau.map.is_shared();
  // Otherwise each matrix has its own copy of a block. Copies of a broadcast `h` shall take no more
  // room than c.
  if (!shared && !q.h.map.is_identity()) block = std::min(block, c.cols);
  const int64_t distinct = shared ? 1 : c.count;
  const BatchMap map{.step = shared ? 0 : 1};
  const Stack<T> all_v = NewStack<T>(device, distinct, c.rows, block);
  const Stack<T> all_gram = NewStack<T>(device, distinct, block, block);
  const Stack<T> all_t = NewStack<T>(device, distinct, block, block);
  const Stack<T> all_vc = NewStack<T>(device, c.count, block, c.cols);
  const Stack<T> all_tvc = NewStack<T>(device, c.count, block, c.cols);

  const int64_t blocks = CeilDiv(total, block);
  for (int64_t step = 0; step < blocks; ++step) {
    const int64_t first = block * (apply == Apply::kAdjoint ? step : blocks - 1 - step);
    const int64_t width = std::min(block, total - first);
    const int64_t height = c.rows - first;
    const Stack<T> v = all_v.Block(0, 0, height, width);
    const Stack<T> gram = all_gram.Block(0, 0, width, width);
    const Stack<T> t = all_t.Block(0, 0, width, width);
    Stack<T> panel = q.h.Block(first, first, height, width);
    panel.count = distinct;
    Copy(device, panel, v, {.part = Part::Triangle(false, Part::kOnes)});
    Gemm(device, {.a = v, .b = v, .trans_a = kAdjoint}, gram);
    FormBlockFactor(device, gram, q.tau.Rows(first, width), t);

    const int64_t skipped = apply == Apply::kQToIdentity ? first : 0;
    const Stack<T> rest = c.Block(first, skipped, height, c.cols - skipped);
    const Stack<T> vc = all_vc.Block(0, 0, width, rest.cols);
    const Stack<T> tvc = all_tvc.Block(0, 0, width, rest.cols);
    const Stack<T> each_v = v.Through(map, c.count);
    const Transpose trans_t = apply == Apply::kAdjoint ? kAdjoint : Transpose::kNo;
    Gemm(device, {.a = each_v, .b = rest, .trans_a = kAdjoint}, vc);
    Gemm(device, {.a = t.Through(map, c.count), .b = vc, .trans_a = trans_t}, tvc);
    Gemm(device, {.a = each_v, .b = tvc, .alpha = T(-1)}, rest, true);
  }
}

// The first `cols` columns of Q.
template <class Device, class T>
Stack<T> FormQ(Device& device, const Reflectors<T>& q, int64_t cols) {
  const Stack<T> columns = NewIdentity<T>(device, q.h.count, q.h.rows, cols);
  ApplyQ(device, q, Apply::kQToIdentity, columns);
  return columns;
}

}  // namespace linalgd::routines
