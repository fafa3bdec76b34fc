#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/routines/scaling.h"

namespace linalgd::routines {

// Entry (i, j) of the eigenvectors that Geev left in `v`.
template <class T>
LINALGD_HD Complex<Real<T>> EigenvectorEntry(const Stack<T>& w, const Stack<T>& v, int64_t b,
                                             int64_t i, int64_t j) {
  if constexpr (!kIsComplex<T>) {
    // A conjugate pair shares two columns, and the one with the positive part comes first.
    const T imaginary = w(b, j, 1);
    if (imaginary > 0 && j + 1 < v.cols) return {v(b, i, j), v(b, i, j + 1)};
    if (imaginary < 0 && j > 0) return {v(b, i, j - 1), -v(b, i, j)};
  }
  return v(b, i, j);
}

// The lengths of cuSOLVER's vectors can be off by a hundred rounding errors.
template <class Device, class C>
void NormalizeVectors(Device& device, Stack<C> v) {
  const int64_t n = v.rows;
  const Stack<double> lengths = NewStack<double>(device, v.count, n);
  device.Reduce(
      v.count * n, n, 0.0,
      [=] LINALGD_HD(int64_t k, int64_t i) { return SquaredAbs(v(k / n, i, k % n)); }, Plus(),
      [=] LINALGD_HD(int64_t k, double squares) { lengths.data[k] = std::sqrt(squares); });
  device.ForEach(v.count, n, n, [=] LINALGD_HD(int64_t b, int64_t j, int64_t i) {
    v(b, i, j) = Convert<C>(Convert<Wide<C>>(v(b, i, j)) / lengths(b, j));
  });
}

// Serves `eig` and `eigvals`.
template <class T, class Device>
void Eig(Device& device, const Task& task) {
  using C = Complex<Real<T>>;
  const Stack<T> a = Load<T>(device, task, 0);
  const int64_t n = a.rows;
  // Small eigenvalues can be right beside a huge one. So LAPACK's geev is left to lower a matrix by
  // itself, and for another it is lowered no further than LAPACK would.
  using Limits = std::numeric_limits<Real<T>>;
  constexpr int kLapacksHighest = (-Limits::min_exponent / 2) - Limits::digits + 2;
  const Exponents exponents = Normalize(
      device, a, Device::kHasLapacksEigensolvers ? Limits::max_exponent - 1 : kLapacksHighest);
  const Stack<T> w = NewStack<T>(device, a.count, n, kIsComplex<T> ? 1 : 2);
  const Stack<T> v = task.op() == Op::kEig ? NewStack<T>(device, a.count, n, n) : Stack<T>();
  const Infos infos = NewInfos(device, a.count);
  Geev(device, a, w, v, infos);
  Report(device, task, infos);

  const Stack<C> values = task.Output<C>(0);
  device.ForEach(a.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const C value(Re(w(b, i)), kIsComplex<T> ? Im(w(b, i)) : Re(w(b, i, 1)));
    values(b, i) = Ldexp(value, -exponents(b));
  });
  const Stack<C> vectors = task.Output<C>(1);
  device.ForEach(v.count, n, n, [=] LINALGD_HD(int64_t b, int64_t j, int64_t i) {
    vectors(b, i, j) = EigenvectorEntry(w, v, b, i, j);
  });
  if (v && !Device::kHasLapacksEigensolvers) NormalizeVectors(device, vectors);
}

}  // namespace linalgd::routines
