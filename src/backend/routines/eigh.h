#pragma once

#include <cstdint>

#include "backend/routines/cholesky.h"
#include "backend/routines/diagonalize.h"
#include "backend/routines/scaling.h"

namespace linalgd::routines {

// Turns a v = w L L^H v into a standard problem. Where that overflows there is no answer in this
// precision, which is reported as no convergence.
template <class Device, class T>
void ReduceToStandard(Device& device, const Task& task, Stack<T> l, Stack<T> a) {
  Trsm(device, {}, l, a);
  Trsm(device, {.trans = Transpose::kConjugate, .right = true}, l, a);
  const Infos infos = NewInfos(device, a.count);
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (!IsFinite(a(b, i, j))) infos(b) = 1;
    if (i == j) a(b, i, j) = T(Re(a(b, i, j)));
  });
  Report(device, task, infos);
  Retire(device, a, infos);
}

// Serves `eigh` and `eigvalsh`.
template <class T, class Device>
void Eigh(Device& device, const Task& task) {
  const bool vectors = task.op() == Op::kEigh;
  const Stack<T> a =
      LoadForEach<T>(device, task, 0, {.pattern = Pattern::Hermitian(task.options().is_upper())});
  Stack<T> l;
  if (task.Has(1)) {
    l = task.Spread(1, FactorCholesky<T>(device, task, 1, Narrow(a.rows)));
    ReduceToStandard(device, task, l, a);
  }

  const Exponents exponents = Normalize(device, a);
  const Stack<Real<T>> w = NewStack<Real<T>>(device, a.count, a.rows);
  const Infos infos = NewInfos(device, a.count);
  const Stack<int32_t> order = Diagonalize(device, a, w, vectors, infos);
  // An info above n is kept for `b`.
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    if (infos(b) > a.rows) infos(b) = static_cast<int32_t>(a.rows);
  });
  Report(device, task, infos);
  Rescale(device, w, exponents, -1);
  Copy(device, w, task.Output<Real<T>>(0), {.rows_from = order});
  if (!vectors) return;

  if (task.Has(1)) {
    Retire(device, a, infos);
    Trsm(device, {.trans = Transpose::kConjugate}, l, a);
  }
  CopyColumns(device, a, order, task.Output<T>(1));
}

}  // namespace linalgd::routines
