// a v = w b v for a `b` that is singular or nearly so, by canonical orthogonalization: the problem
// is solved in the span of those eigenvectors of `b` whose eigenvalues count.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/routines/eigh.h"
#include "backend/routines/norms.h"

namespace linalgd::routines {

// X^H b X is the identity in the first `rank` columns of X, and the other columns are zero.
template <class T>
struct Basis {
  Stack<T> x;
  Infos rank;
};

template <class T, class Device>
Basis<T> FindBasis(Device& device, const Task& task) {
  const double cutoff = task.Rcond<T>();
  const Stack<T> v = LoadHermitian<T>(device, task, 1);
  const int64_t n = v.rows;
  const Spectrum<T> spectrum = FindSpectrum(device, task, v, task.map(1), true);
  // Rounding alone may take a zero eigenvalue below a small cutoff.
  RequireSemidefinite(device, task, spectrum, task.map(1),
                      std::fmax(cutoff, 4 * EigenvalueNoise<T>(n)), false);
  const Basis<T> basis{NewStack<T>(device, v.count, n, n), NewStack<int32_t>(device, v.count, 1)};
  device.Reduce(
      v.count, n, int32_t{0},
      [=] LINALGD_HD(int64_t b, int64_t k) {
        return spectrum.w(b, k) > cutoff * spectrum.Radius(b) ? 1 : 0;
      },
      Plus(), [=] LINALGD_HD(int64_t b, int32_t rank) { basis.rank(b) = rank; });
  // The shortest come last. X^H a X then descends along its diagonal, which suits an eigensolver.
  device.ForEach(v.count, n, n, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    basis.x(b, i, j) = T(0);
    if (j >= basis.rank(b)) return;
    const int32_t k = spectrum.order(b, n - basis.rank(b) + j);
    const int32_t exponent = spectrum.exponents(b);
    const double length = std::ldexp(
        1 / std::sqrt(std::ldexp(double{spectrum.w(b, k)}, -(exponent % 2))), exponent / 2);
    basis.x(b, i, j) = v(b, i, k) * static_cast<Real<T>>(length);
  });
  return {task.Spread(1, basis.x), task.Spread(1, basis.rank)};
}

template <class T, class Device>
void TruncatedEigh(Device& device, const Task& task) {
  const Pattern pattern = Pattern::Hermitian(task.options().is_upper());
  const Stack<T> h = LoadForEach<T>(device, task, 0, {.pattern = pattern});
  const int64_t n = h.rows;
  // Raising it could make its product with the basis of a tiny `b` overflow.
  const Exponents of_a = Normalize(device, h, kHighestSafeExponent<T>, false);
  const Basis<T> basis = FindBasis<T>(device, task);
  const Stack<T> y = NewStack<T>(device, h.count, n, n);
  Gemm(device, {.a = h, .b = basis.x}, y);
  Gemm(device, {.a = basis.x, .b = y, .trans_a = Transpose::kConjugate}, h);
  Copy(device, h, y, {.pattern = Pattern::Hermitian(false)});
  ReportOverflow(device, task, y);
  Retire(device, y, task.info());
  const Exponents of_y = Normalize(device, y);
  // The directions that are left out get an eigenvalue above all others, and so come last.
  const Stack<double> norms = OneNorms(device, y);
  device.ForEach(y.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    if (k >= basis.rank(b)) y(b, k, k) = T(static_cast<Real<T>>(norms(b) > 0 ? 2 * norms(b) : 1));
  });

  const Spectrum<T> spectrum = FindSpectrum(device, task, y, {}, true);
  Gemm(device, {.a = basis.x, .b = y}, h);
  const Stack<Real<T>> values = task.Output<Real<T>>(0);
  const Stack<T> vectors = task.Output<T>(1);
  const Infos info = task.info();
  device.ForEach(h.count, n, n, [=] LINALGD_HD(int64_t b, int64_t j, int64_t i) {
    const bool counts = j < basis.rank(b);
    const int32_t k = spectrum.order(b, j);
    vectors(b, i, j) = counts ? h(b, i, k) : T(0);
    if (i > 0) return;
    const int32_t exponent = of_a(b) + of_y(b) + spectrum.exponents(b);
    values(b, j) =
        counts ? Ldexp(spectrum.w(b, k), -exponent) : std::numeric_limits<Real<T>>::infinity();
    if (counts && !IsFinite(values(b, j)) && info(b) == 0) info(b) = kInfoOverflow;
  });
  Copy(device, basis.rank, task.Output<int32_t>(2));
}

}  // namespace linalgd::routines
