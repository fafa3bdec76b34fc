// Functions of a positive semidefinite matrix, as V f(W) V^H.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "backend/routines/eigh.h"
#include "backend/routines/recompose.h"

namespace linalgd::routines {

// `f(w, exponent)` is the function of the eigenvalue w / 2^exponent. One whose modulus is at most
// `cutoff` times the largest gives 0 instead, or if `definite` fails its matrix.
template <class T, class Device, class F>
void ApplyToEigenvalues(Device& device, const Task& task, double cutoff, bool definite, F f) {
  const Stack<T> v = LoadHermitian<T>(device, task, 0);
  const Spectrum<T> spectrum = FindSpectrum(device, task, v, {}, true);
  RequireSemidefinite(device, task, spectrum, {}, cutoff, definite);
  const Stack<Real<T>> values = NewStack<Real<T>>(device, v.count, v.rows);
  device.ForEach(v.count, v.rows, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    const double w = spectrum.w(b, k);
    values(b, k) = w > cutoff * spectrum.Radius(b) ? f(w, spectrum.exponents(b)) : 0;
  });
  Copy(device, Recompose(device, v, values), task.Output<T>(0),
       {.pattern = Pattern::Hermitian(false)});
  ReportOverflow(device, task, task.Output<T>(0).Transposed());
}

template <class T, class Device>
void Powh(Device& device, const Task& task) {
  const double p = task.options().p.value_or(1);
  const double cutoff = task.options().rcond.value_or(
      std::max(task.Rcond<T>(), EigenvalueNoise<T>(task.spec(0).rows)));
  ApplyToEigenvalues<T>(device, task, cutoff, false, [=] LINALGD_HD(double w, int exponent) {
    // The eigenvalue itself may be out of range while its power is not.
    const double value = std::ldexp(w, -exponent);
    const bool in_range = value >= std::numeric_limits<double>::min() && std::isfinite(value);
    return in_range ? std::pow(value, p) : std::exp2(p * (std::log2(w) - exponent));
  });
}

template <class T, class Device>
void Logh(Device& device, const Task& task) {
  ApplyToEigenvalues<T>(device, task, EigenvalueNoise<T>(task.spec(0).rows), true,
                        [] LINALGD_HD(double w, int exponent) {
                          return std::log(w) - (exponent * std::numbers::ln2);
                        });
}

}  // namespace linalgd::routines
