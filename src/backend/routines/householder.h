// Applies the Q of a QR factorization, a block of reflectors at a time, on Gemm. No GPU library
// does this for a batch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backend/routines/staging.h"

namespace linalgd::routines {

// Q = H(1) H(2) ..., where H(k) = I - tau(k) v v^H, and v is column k of `h` below a 1.
template <class T>
struct Reflectors {
  Stack<T> h;
  Stack<T> tau;
};

// A reflector whose tau has no reciprocal is the identity, to working precision.
template <class T>
LINALGD_HD bool IsIdle(T tau) {
  return Abs1(tau) < std::numeric_limits<Real<T>>::min();
}

// A block of reflectors is I - V S^-1 V^H. The triangle S has 1 / tau on its diagonal, and V^H V
// above that. This fills `v` and `s`.
template <class Device, class T>
void FormBlock(Device& device, const Reflectors<T>& q, Stack<T> v, Stack<T> s) {
  Stack<T> h = q.h;
  h.count = v.count;
  Copy(device, h, v, {.pattern = Pattern::Triangle(false, Pattern::kOnes)});
  device.ForEachIf(
      v.count * v.cols, v.rows,
      [=] LINALGD_HD(int64_t c) { return IsIdle(q.tau(c / v.cols, c % v.cols)); },
      [=] LINALGD_HD(int64_t c, int64_t i) { v(c / v.cols, i, c % v.cols) = T(0); });
  Gemm(device, {.a = v, .b = v, .trans_a = Transpose::kConjugate}, s);
  device.ForEach(s.count, s.rows, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    s(b, k, k) = IsIdle(q.tau(b, k)) ? T(1) : T(1) / q.tau(b, k);
  });
}

// Overwrites c with Q c or Q^H c. `q` is broadcast to c's batch.
template <class Device, class T>
void ApplyQ(Device& device, const Reflectors<T>& q, Apply apply, Stack<T> c) {
  constexpr Transpose kAdjoint = Transpose::kConjugate;
  const int64_t total = q.tau.rows;
  if (Ormqr(device, q.h, q.tau, apply, c)) return;
  // Wider blocks make better products, but more of the work is a substitution.
  constexpr int64_t kWidestBlock = 128;
  constexpr int64_t kLeastRowsForWidest = 384;
  int64_t block = std::min(total, c.rows >= kLeastRowsForWidest ? kWidestBlock : kWidestBlock / 2);
  const bool shared = q.h.map.is_shared() && q.tau.map.is_shared();
  // Otherwise each matrix has its own copy of a block. Copies of a broadcast `h` shall take no more
  // room than c.
  if (!shared && !q.h.map.is_identity()) block = std::min(block, c.cols);
  const int64_t distinct = shared ? 1 : c.count;
  const BatchMap map{.step = shared ? 0 : 1};
  const bool by_rows = LiesByRows(c);
  const Stack<T> all_v = NewStack<T>(device, distinct, c.rows, block, by_rows);
  const Stack<T> all_s = NewStack<T>(device, distinct, block, block, by_rows);
  const Stack<T> all_w = NewStack<T>(device, c.count, block, c.cols, by_rows);

  const int64_t blocks = CeilDiv(total, block);
  for (int64_t step = 0; step < blocks; ++step) {
    const int64_t first = block * (apply == Apply::kAdjoint ? step : blocks - 1 - step);
    const int64_t width = std::min(block, total - first);
    const int64_t height = c.rows - first;
    const Stack<T> v = all_v.Block(0, 0, height, width);
    const Stack<T> s = all_s.Block(0, 0, width, width);
    FormBlock(device, {q.h.Block(first, first, height, width), q.tau.Rows(first, width)}, v, s);

    const int64_t skipped = apply == Apply::kQToIdentity ? first : 0;
    const Stack<T> rest = c.Block(first, skipped, height, c.cols - skipped);
    const Stack<T> w = all_w.Block(0, 0, width, rest.cols);
    const Stack<T> each_v = v.Through(map, c.count);
    // The block's own rows and columns of an identity are untouched so far.
    const int64_t fresh = apply == Apply::kQToIdentity ? width : 0;
    Copy(device, each_v.Rows(0, fresh), w.Cols(0, fresh), {.trans = kAdjoint});
    Gemm(device,
         {.a = each_v.Rows(fresh, height - fresh),
          .b = rest.Block(fresh, fresh, height - fresh, rest.cols - fresh),
          .trans_a = kAdjoint},
         w.Cols(fresh, rest.cols - fresh));
    Trsm(device, {.upper = true, .trans = apply == Apply::kAdjoint ? kAdjoint : Transpose::kNo},
         s.Through(map, c.count), w);
    Gemm(device, {.a = each_v, .b = w, .alpha = T(-1)}, rest, true);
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
