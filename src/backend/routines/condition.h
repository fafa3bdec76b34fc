// The reciprocal of the condition number in the 1-norm, beside a solution or an inverse.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/routines/lu.h"
#include "backend/routines/norms.h"

namespace linalgd::routines {

// LAPACK stops once a round gains nothing, which is nearly always by then. A batch goes in step.
inline constexpr int kConditionRounds = 3;

// Hager's and Higham's lower bound on the inverse's norm, times `scales`, as in LAPACK's lacn2. It
// climbs from a vector of ones to the column of the inverse that the gradient favours. Row
// exchanges do not change that norm.
template <class Device, class T>
Stack<double> EstimateInverseNorms(Device& device, Stack<T> lu, Stack<Real<T>> scales) {
  using R = Real<T>;
  const int64_t n = lu.rows;
  // The second vector alternates and grows, which catches the matrices that fool the climb.
  const Stack<T> starts = NewStack<T>(device, lu.count, n, 2);
  device.ForEach(lu.count, n, 2, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    const double growing = n == 1 ? 1 : (1 + (static_cast<double>(i) / (n - 1))) / 1.5;
    starts(b, i, j) =
        T(scales(b) * static_cast<R>((j == 0 ? 1 : (i % 2 == 0 ? growing : -growing)) / n));
  });
  SolveUnpivoted(device, lu, Transpose::kNo, starts);
  const Stack<double> best = OneNorms(device, starts);

  const Stack<T> x = NewCopy(device, starts.Cols(0, 1));
  const Infos steepest = NewStack<int32_t>(device, lu.count, 1);
  for (int round = 0; round < kConditionRounds; ++round) {
    // This gives the conjugate of the gradient, of which only the moduli matter.
    device.ForEach(x.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
      const R modulus = Abs(x(b, i));
      x(b, i) = (modulus > 0 ? Conj(x(b, i)) / modulus : T(1)) * scales(b);
    });
    SolveUnpivoted(device, lu, Transpose::kYes, x);
    device.Reduce(
        x.count, n, Candidate<R>{0, 0},
        [=] LINALGD_HD(int64_t b, int64_t i) {
          return Candidate<R>{Abs(x(b, i)), static_cast<int>(i)};
        },
        Larger(), [=] LINALGD_HD(int64_t b, Candidate<R> largest) { steepest(b) = largest.row; });
    device.ForEach(x.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
      x(b, i) = T(i == steepest(b) ? scales(b) : 0);
    });
    SolveUnpivoted(device, lu, Transpose::kNo, x);
    const Stack<double> norms = OneNorms(device, x);
    device.ForEach(x.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
      best(b) = std::fmax(best(b), norms(b));
    });
  }
  return best;
}

// It is 0 where the condition number overflows, and 1 for an empty matrix.
template <class R>
LINALGD_HD R Reciprocal(double condition) {
  return std::isnan(condition) ? 0 : static_cast<R>(1 / std::fmax(condition, 1));
}

template <class T, class Device>
void SolveWithCondition(Device& device, const Task& task) {
  using R = Real<T>;
  const Stack<double> norms = OneNorms(device, task.Distinct<T>(0));
  const Lu<T> lu = FactorLu<T>(device, task);
  SolveFactored(device, task, lu);
  // With vectors of this size, those on both sides of a solve are in range.
  const Stack<R> scales = NewStack<R>(device, norms.count, 1);
  device.ForEach(norms.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    scales(b) = norms(b) > 0 && std::isfinite(norms(b)) ? static_cast<R>(std::sqrt(norms(b))) : 1;
  });
  const Stack<double> estimates = EstimateInverseNorms(device, lu.factors, scales);
  const Stack<R> rcond = task.Output<R>(1);
  const BatchMap map = task.map(0);
  device.ForEach(rcond.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    rcond(b) = Reciprocal<R>(norms(map(b)) / scales(map(b)) * estimates(map(b)));
  });
}

// With the inverse at hand, there is nothing to estimate.
template <class T, class Device>
void InvWithCondition(Device& device, const Task& task) {
  Inv<T>(device, task);
  const Stack<double> norms = OneNorms(device, task.Distinct<T>(0));
  const Stack<double> inverse_norms = OneNorms(device, task.Output<T>(0));
  const Stack<Real<T>> rcond = task.Output<Real<T>>(1);
  device.ForEach(rcond.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    rcond(b) = Reciprocal<Real<T>>(norms(b) * inverse_norms(b));
  });
}

}  // namespace linalgd::routines
