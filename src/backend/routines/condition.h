// The reciprocal of the condition number in the 1-norm, beside a solution or an inverse.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/inverse_norm.h"
#include "backend/routines/lu.h"
#include "backend/routines/norms.h"

namespace linalgd::routines {

// This and the next give the inverse's norm times `scales`. Row exchanges do not change that norm.
template <class Device, class T>
Stack<double> InverseNorms(Device& device, Stack<T> lu, Stack<Real<T>> scales) {
  const Stack<T> x = NewStack<T>(device, lu.count, lu.rows, lu.rows);
  device.ForEach(x.count, x.rows, x.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    x(b, i, j) = T(i == j ? scales(b) : 0);
  });
  SolveUnpivoted(device, lu, Transpose::kNo, x);
  return OneNorms(device, x);
}

template <class Device, class T>
Stack<double> EstimateInverseNorms(Device& device, Stack<T> lu, Stack<Real<T>> scales) {
  using R = Real<T>;
  const int64_t n = lu.rows;
  const Stack<T> x = NewStack<T>(device, lu.count, n, kClimbs);
  device.ForEach(x.count, n, kClimbs, [=] LINALGD_HD(int64_t b, int64_t i, int64_t climb) {
    x(b, i, climb) = T(scales(b) * StartOfClimb(static_cast<int>(climb), i, n));
  });
  SolveUnpivoted(device, lu, Transpose::kNo, x);
  device.ForEach(x.count, n, kClimbs, [=] LINALGD_HD(int64_t b, int64_t i, int64_t climb) {
    x(b, i, climb) = ConjugateSign(x(b, i, climb)) * scales(b);
  });
  SolveUnpivoted(device, lu, Transpose::kYes, x);
  const auto steepest = NewStack<Candidate<R>>(device, x.count, kClimbs);
  device.Reduce(
      x.count * kClimbs, n, Candidate<R>{0, 0},
      [=] LINALGD_HD(int64_t c, int64_t i) {
        return Candidate<R>{InfiniteIfNan(Abs(x.data[(c * n) + i])), static_cast<int>(i)};
      },
      Larger(), [=] LINALGD_HD(int64_t c, Candidate<R> largest) { steepest.data[c] = largest; });
  device.ForEach(x.count, n, kClimbs, [=] LINALGD_HD(int64_t b, int64_t i, int64_t climb) {
    const Candidate<R> slope = steepest(b, climb);
    // An overflow on the way goes into the result.
    const R unit = std::isfinite(slope.magnitude) ? scales(b) : slope.magnitude;
    x(b, i, climb) = T(i == slope.row ? unit : 0);
  });
  SolveUnpivoted(device, lu, Transpose::kNo, x);
  return OneNorms(device, x);
}

template <class Device, class T>
void FindConditions(Device& device, Stack<T> a, Stack<T> lu, Stack<Real<T>> rcond) {
  using R = Real<T>;
  const bool exact = a.rows <= kLargestExactCondition;
  if (!exact && Gecon(device, a, lu, rcond)) return;
  const Stack<double> norms = OneNorms(device, a);
  const Stack<R> scales = NewStack<R>(device, a.count, 1);
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    scales(b) = ScaleForNorm<R>(norms(b));
  });
  const Stack<double> of_inverses =
      exact ? InverseNorms(device, lu, scales) : EstimateInverseNorms(device, lu, scales);
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    rcond(b) = RcondOf<R>(norms(b) / scales(b) * of_inverses(b));
  });
}

template <class T, class Device>
void SolveWithCondition(Device& device, const Task& task) {
  const Lu<T> lu = FactorLu<T>(device, task);
  SolveFactored(device, task, lu);
  const Stack<Real<T>> distinct = NewStack<Real<T>>(device, lu.factors.count, 1);
  FindConditions(device, task.Distinct<T>(0), lu.factors, distinct);
  const Stack<Real<T>> each = task.Spread(0, distinct);
  const Stack<Real<T>> rcond = task.Output<Real<T>>(1);
  device.ForEach(rcond.count, 1, 1,
                 [=] LINALGD_HD(int64_t b, int64_t, int64_t) { rcond(b) = each(b); });
}

// With the inverse at hand, there is nothing to estimate.
template <class T, class Device>
void InvWithCondition(Device& device, const Task& task) {
  Inv<T>(device, task);
  const Stack<double> norms = OneNorms(device, task.Distinct<T>(0));
  const Stack<double> inverse_norms = OneNorms(device, task.Output<T>(0));
  const Stack<Real<T>> rcond = task.Output<Real<T>>(1);
  device.ForEach(rcond.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    rcond(b) = RcondOf<Real<T>>(norms(b) * inverse_norms(b));
  });
}

}  // namespace linalgd::routines
