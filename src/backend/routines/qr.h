#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "backend/routines/householder.h"
#include "backend/routines/scaling.h"

namespace linalgd::routines {

// Factors the left half of the columns, applies that to the right half, and factors the rest of
// that.
template <class Device, class T>
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the width.
void RecursiveQr(Device& device, Stack<T> a, Stack<T> tau) {
  if (Geqrf(device, a, tau)) return;
  // Whole blocks of reflectors, where there are that many.
  const int64_t left = std::min<int64_t>(std::bit_floor<uint64_t>(a.cols - 1), tau.rows);
  if (left == 0) throw BackendError(Trouble::kBadCall, "a column is too long for QR");
  const Reflectors<T> q{a.Cols(0, left), tau.Rows(0, left)};
  RecursiveQr(device, q.h, q.tau);
  ApplyQ(device, q, Apply::kAdjoint, a.Cols(left, a.cols - left));
  RecursiveQr(device, a.Block(left, left, a.rows - left, a.cols - left),
              tau.Rows(left, tau.rows - left));
}

// Overwrites `a`, whose sums do not overflow, with R and the reflectors.
template <class Device, class T>
Reflectors<T> FactorQrUnscaled(Device& device, Stack<T> a) {
  const Stack<T> tau = NewStack<T>(device, a.count, std::min(a.rows, a.cols));
  RecursiveQr(device, a, tau);
  return {a, tau};
}

// A device that factors by rows scales each column as it makes its reflector. So such a matrix only
// needs room for the sums, which it nearly always has.
template <class Device, class T>
Reflectors<T> FactorQrByRows(Device& device, Stack<T> a) {
  constexpr int kHighest = std::numeric_limits<Real<T>>::max_exponent - 16;
  const Exponents exponents = Normalize(device, a, kHighest, false);
  const Reflectors<T> q = FactorQrUnscaled(device, a);
  device.ForEachIf(
      a.count, a.rows * a.cols, [=] LINALGD_HD(int64_t b) { return exponents(b) != 0; },
      [=] LINALGD_HD(int64_t b, int64_t k) {
        if (k / a.cols <= k % a.cols) a.Matrix(b)[k] = Ldexp(a.Matrix(b)[k], -exponents(b));
      });
  return q;
}

// Overwrites the packed `a` with R and the reflectors.
template <class Device, class T>
Reflectors<T> FactorQr(Device& device, Stack<T> a) {
  if (LiesByRows(a)) return FactorQrByRows(device, a);
  const Exponents exponents = NormalizeColumns(device, a);
  const Reflectors<T> q = FactorQrUnscaled(device, a);
  Rescale(device, a.Rows(0, q.tau.rows), exponents, -1, Pattern::Triangle(true));
  return q;
}

template <class Device, class T>
void StoreQr(Device& device, const Task& task, const Reflectors<T>& q, bool by_rows) {
  const bool with_q = task.options().mode != QrMode::kR;
  const Stack<T> r = task.Output<T>(with_q ? 1 : 0);
  Copy(device, q.h.Rows(0, r.rows), r, {.pattern = Pattern::Triangle(true)});
  if (!with_q) return;
  const Stack<T> out = task.Output<T>(0);
  if (!by_rows) return Copy(device, FormQ(device, q, r.rows), out);
  Clear(device, out, T(1));
  ApplyQ(device, q, Apply::kQToIdentity, out);
}

template <class T, class Device>
void Qr(Device& device, const Task& task) {
  const bool by_rows = FactorsByRows(device, task.Distinct<T>(0));
  StoreQr(device, task, FactorQr(device, Load<T>(device, task, 0, {.by_rows = by_rows})), by_rows);
}

template <class T, class Device>
void CompactQr(Device& device, const Task& task) {
  const Stack<T> out = task.Output<T>(0);
  const bool in_place = FactorsByRows(device, out);
  const Reflectors<T> q =
      FactorQr(device, Load<T>(device, task, 0, {}, in_place ? out : Stack<T>()));
  if (!in_place) Copy(device, q.h, out);
  Copy(device, q.tau, task.Output<T>(1));
}

// The reflectors in operands 0 and 1, broadcast to the batch.
template <class T, class Device>
Reflectors<T> LoadReflectors(Device& device, const Task& task) {
  const Stack<T> tau = Load<T>(device, task, 1);
  const Stack<T> used = task.Distinct<T>(0).Cols(0, tau.rows);
  const Stack<T> h = LoadScreened(device, task, used, task.map(0),
                                  {.pattern = Pattern::Triangle(false, Pattern::kZeros)});
  return {task.Spread(0, h), task.Spread(1, tau)};
}

template <class T, class Device>
void Orgqr(Device& device, const Task& task) {
  const Stack<T> q = task.Output<T>(0);
  Copy(device, FormQ(device, LoadReflectors<T>(device, task), q.cols), q);
}

template <class T, class Device>
void MultiplyByQ(Device& device, const Task& task) {
  // c Q is (Q^H c^H)^H.
  const Options& options = task.options();
  const CopyOptions flip{.trans = options.right ? Transpose::kConjugate : Transpose::kNo};
  const Stack<T> c = LoadForEach<T>(device, task, 2, flip);
  ApplyQ(device, LoadReflectors<T>(device, task),
         options.adjoint != options.right ? Apply::kAdjoint : Apply::kQ, c);
  Copy(device, c, task.Output<T>(0), flip);
}

}  // namespace linalgd::routines
