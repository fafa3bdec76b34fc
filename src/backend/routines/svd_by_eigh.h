// The SVD of a square A from the Hermitian matrix [0 A; A^H 0], whose eigenvalues are the singular
// values and their negatives, with the eigenvectors (u, v) and (u, -v). Nothing is squared, so it
// is backward stable. It has several times the arithmetic of a bidiagonal SVD, but for a few large
// matrices a GPU's library does that on matrix products, and the other one not.
#pragma once

#include <cstdint>

#include "backend/routines/diagonalize.h"
#include "backend/routines/qr.h"

namespace linalgd::routines {

// Vectors for the values s and t are orthogonal only to eps |A| / (s + t). QR mends that. As they
// come largest first, it changes a vector by no more than its own small value makes harmless.
// `out` gets the first columns in `order`, times `sign`.
template <class Device, class T>
void Orthonormalize(Device& device, Stack<T> given, Stack<int32_t> order, Real<T> sign,
                    Stack<T> out, Transpose trans) {
  const Stack<T> sorted = NewStack<T>(device, out.count, out.rows, out.cols);
  CopyColumns(device, given, order, sorted);
  const Reflectors<T> factors = FactorQr(device, sorted);
  const Stack<T> q = FormQ(device, factors, out.cols);
  const Stack<T> r = factors.h;
  device.ForEach(q.count, q.rows, q.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if ((Re(r(b, j, j)) < 0) != (sign < 0)) q(b, i, j) = -q(b, i, j);
  });
  Copy(device, q, out, {.trans = trans});
}

// As Gesvd.
template <class Device, class T>
void SvdByEigh(Device& device, Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  const int64_t n = a.rows;
  const Stack<T> both = NewStack<T>(device, a.count, 2 * n, 2 * n);
  const Stack<Real<T>> w = NewStack<Real<T>>(device, a.count, 2 * n);
  Clear(device, both);
  Copy(device, a, both.Block(0, n, n, n));
  Copy(device, a, both.Block(n, 0, n, n), {.trans = Transpose::kConjugate});
  const Stack<int32_t> order = Diagonalize(device, both, w, static_cast<bool>(u), infos);
  // The lower half ascends from minus the largest singular value, with the vectors (u, -v).
  device.ForEach(a.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    const Real<T> value = w(b, order(b, k));
    s(b, k) = value >= 0 ? 0 : -value;
  });
  if (!u) return;
  Retire(device, both, infos);
  Orthonormalize(device, both.Rows(0, n), order, 1, u, Transpose::kNo);
  Orthonormalize(device, both.Rows(n, n), order, -1, vh, Transpose::kConjugate);
}

}  // namespace linalgd::routines
