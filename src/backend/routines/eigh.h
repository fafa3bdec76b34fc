#pragma once

#include <cmath>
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

// The eigenvalues of normalized matrices, in any order.
template <class T>
struct Spectrum {
  Stack<Real<T>> w;
  Stack<int32_t> order;  // Their places, from the least to the greatest.
  Exponents exponents;
  Infos infos;

  LINALGD_HD double Least(int64_t b) const { return w(b, order(b, 0)); }
  LINALGD_HD double Radius(int64_t b) const {
    return std::fmax(-Least(b), double{w(b, order(b, w.rows - 1))});
  }
};

// As Diagonalize, at any scale. `to_copy` leads to `a` from the batch.
template <class Device, class T>
Spectrum<T> FindSpectrum(Device& device, const Task& task, Stack<T> a, BatchMap to_copy,
                         bool vectors, Subset<T> subset = {}) {
  const Exponents exponents = Normalize(device, a);
  const Stack<Real<T>> w = NewStack<Real<T>>(device, a.count, a.rows);
  const Infos infos = NewInfos(device, a.count);
  const Stack<int32_t> order = Diagonalize(device, a, w, vectors, infos, subset);
  // An info above n is kept for a matrix that is not positive definite.
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    if (infos(b) > a.rows) infos(b) = static_cast<int32_t>(a.rows);
  });
  Report(device, task, infos.Through(to_copy, task.count()));
  return {w, order, exponents, infos};
}

// An eigensolver cannot tell this share of the largest eigenvalue from zero.
template <class T>
double EigenvalueNoise(int64_t n) {
  return std::fmax(8, 2 * std::sqrt(n)) * kEpsilon<T>;
}

// Reports n + 1 for an eigenvalue below 0, or if `definite` at 0. Those of a modulus up to `cutoff`
// times the largest count as 0.
template <class Device, class T>
void RequireSemidefinite(Device& device, const Task& task, const Spectrum<T>& spectrum,
                         BatchMap to_copy, double cutoff, bool definite) {
  const Infos info = task.info();
  const int32_t n = Narrow(spectrum.w.rows);
  device.ForEach(n == 0 ? 0 : info.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    const double least = spectrum.Least(to_copy(b));
    const double zero = cutoff * spectrum.Radius(to_copy(b));
    if (info(b) == 0 && (definite ? least <= zero : least < -zero)) info(b) = n + 1;
  });
}

// Serves `eigh` and `eigvalsh`, and a subset of either.
template <class T, class Device>
void Eigh(Device& device, const Task& task) {
  const bool vectors = task.Has(kFirstOutput + 1);
  const Stack<T> a =
      LoadForEach<T>(device, task, 0, {.pattern = Pattern::Hermitian(task.options().is_upper())});
  Stack<T> l;
  if (task.Has(1)) {
    l = task.Spread(1, FactorCholesky<T>(device, task, 1, Narrow(a.rows)));
    ReduceToStandard(device, task, l, a);
  }

  const Stack<Real<T>> w = task.Output<Real<T>>(0);
  Subset<T> subset{task.options().subset_by_index.items[0]};
  if (vectors && w.rows < a.rows) subset.vectors = NewStack<T>(device, a.count, a.rows, w.rows);
  const Spectrum<T> spectrum = FindSpectrum(device, task, a, {}, vectors, subset);
  const Stack<int32_t> order = spectrum.order.Rows(subset.first, w.rows);
  Rescale(device, spectrum.w, spectrum.exponents, -1);
  Copy(device, spectrum.w.Rows(0, w.rows), w, {.rows_from = order});
  if (!vectors) return;

  const Stack<T> v = subset.vectors ? subset.vectors : a;
  if (task.Has(1)) {
    Retire(device, v, spectrum.infos);
    Trsm(device, {.trans = Transpose::kConjugate}, l, v);
  }
  if (subset.vectors) return Copy(device, v, task.Output<T>(1));
  CopyColumns(device, v, order, task.Output<T>(1));
}

}  // namespace linalgd::routines
