#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/determinant.h"
#include "backend/routines/recursive_lu.h"
#include "backend/routines/triangular.h"

namespace linalgd::routines {

template <class T>
struct Lu {
  Stack<T> factors;
  Stack<int32_t> pivots;
  Infos infos;
};

// Factors the distinct matrices of operand 0. A library's factors of a singular matrix are not to
// be trusted from its zero pivot on. Those that lie by rows are the device's own, and are made in
// `home` if that is present.
template <class T, class Device>
Lu<T> FactorLu(Device& device, const Task& task, Stack<T> home = {}, bool use_library = true) {
  use_library = use_library && !task.options().no_pivot;
  const bool by_rows = use_library && FactorsByRows(device, task.Distinct<T>(0));
  const Stack<T> a = Load<T>(device, task, 0, {.by_rows = by_rows}, by_rows ? home : Stack<T>());
  const Lu<T> lu{a, NewStack<int32_t>(device, a.count, std::min(a.rows, a.cols)),
                 NewInfos(device, a.count)};
  if (!use_library || !Getrf(device, a, lu.pivots, lu.infos)) {
    RecursiveLu(device, a, lu.pivots, lu.infos, !task.options().no_pivot, 0, a.cols);
  }
  return lu;
}

// Turns row exchanges into the row of A that each row of L U equals. A pivot that is out of range
// sets `infos`, and is never used as an index.
template <class Device>
Stack<int32_t> RowOrder(Device& device, Stack<int32_t> pivots, Infos infos) {
  const int64_t n = pivots.rows;
  const Stack<int32_t> order = NewStack<int32_t>(device, pivots.count, n);
  const Stack<int32_t> partners = NewStack<int32_t>(device, pivots.count, n);
  device.ForEach(pivots.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const int32_t pivot = static_cast<volatile int32_t&>(pivots(b, i));  // Read once.
    const bool valid = pivot > i && pivot <= n;
    if (!valid && infos(b) == 0) infos(b) = kInfoInvalidPivots;
    partners(b, i) = valid ? pivot - 1 : static_cast<int32_t>(i);
  });
  // Each row traces its own way back through the exchanges.
  device.ForEach(pivots.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const int32_t* partner = partners.Matrix(b);
    int32_t row = partner[i];
    for (auto k = static_cast<int32_t>(i - 1); k >= 0; --k) row = partner[k] == row ? k : row;
    order(b, i) = row;
  });
  return order;
}

// Overwrites x with the solution for trans(L U).
template <class Device, class T>
void SolveUnpivoted(Device& device, Stack<T> lu, Transpose trans, Stack<T> x) {
  const Triangle lower{.trans = trans, .unit = true};
  const Triangle upper{.upper = true, .trans = trans};
  const bool plain = trans == Transpose::kNo;
  Trsm(device, plain ? lower : upper, lu, x);
  Trsm(device, plain ? upper : lower, lu, x);
}

// Solves trans(A) x = rhs, destroying `rhs`, whose rows are in `order` already if `trans` is kNo.
template <class Device, class T>
void SolveWithLu(Device& device, Stack<T> lu, Stack<int32_t> order, Transpose trans, Stack<T> rhs,
                 Stack<T> x) {
  SolveUnpivoted(device, lu, trans, rhs);
  Copy(device, rhs, x, {.rows_to = trans == Transpose::kNo ? Stack<int32_t>() : order});
}

// Reports and retires the singular matrices, and returns the row order for the batch.
template <class Device, class T>
Stack<int32_t> PrepareSolve(Device& device, const Task& task, const Lu<T>& lu) {
  Report(device, task, task.Spread(0, lu.infos));
  Retire(device, lu.factors, lu.infos);
  return task.Spread(0, RowOrder(device, lu.pivots, lu.infos));
}

template <class Device, class T>
void SolveFactored(Device& device, const Task& task, const Lu<T>& lu) {
  const Stack<int32_t> order = PrepareSolve(device, task, lu);
  SolveWithLu(device, task.Spread(0, lu.factors), order, Transpose::kNo,
              LoadForEach<T>(device, task, 1, {.rows_from = order}), task.Output<T>(0));
}

template <class T, class Device>
void Solve(Device& device, const Task& task) {
  SolveFactored(device, task, FactorLu<T>(device, task));
}

// Solves X A = I, not A X = I: it is that residual which LAPACK's getri keeps small.
template <class T, class Device>
void Inv(Device& device, const Task& task) {
  const Lu<T> lu = FactorLu<T>(device, task);
  const int64_t n = lu.factors.rows;
  const Stack<int32_t> order = PrepareSolve(device, task, lu);
  const Stack<int32_t> places = NewStack<int32_t>(device, order.count, n);
  device.ForEach(order.count, n, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    places(b, order(b, i)) = static_cast<int32_t>(i);
  });
  // The transpose of X, before its rows are put in order.
  const Stack<T> x = NewStack<T>(device, task.count(), n, n);
  InvertTriangle(device, {.upper = true, .trans = Transpose::kYes}, lu.factors, x);
  Trsm(device, {.trans = Transpose::kYes, .unit = true}, lu.factors, x);
  Copy(device, x, task.Output<T>(0).Transposed(), {.rows_from = places});
}

template <class T, class Device>
void LuSolve(Device& device, const Task& task) {
  const Stack<T> lu = Load<T>(device, task, 0);
  RetireSingular(device, task, 0, lu);
  const Stack<int32_t> pivots = task.Distinct<int32_t>(1);
  const Infos infos = NewInfos(device, pivots.count);
  const Stack<int32_t> order = task.Spread(1, RowOrder(device, pivots, infos));
  Report(device, task, task.Spread(1, infos));

  const Transpose trans = task.options().trans;
  const Stack<T> rhs = LoadForEach<T>(
      device, task, 2, {.rows_from = trans == Transpose::kNo ? order : Stack<int32_t>()});
  SolveWithLu(device, task.Spread(0, lu), order, trans, rhs, task.Output<T>(0));
}

template <class T, class Device>
void LuFactor(Device& device, const Task& task) {
  const Stack<T> out = task.Output<T>(0);
  Lu<T> lu = FactorLu<T>(device, task, out);
  const bool in_place = lu.factors.data == out.data;
  if (!Device::kFactorsSingularMatrices && !in_place && !task.options().no_pivot &&
      std::ranges::any_of(Fetch(device, lu.infos), [](int32_t info) { return info != 0; })) {
    lu = FactorLu<T>(device, task, {}, false);
  }
  Report(device, task, lu.infos);
  if (!in_place) Copy(device, lu.factors, out);
  Copy(device, lu.pivots, task.Output<int32_t>(1));
}

// Serves `det` and `slogdet`.
template <class T, class Device>
void Det(Device& device, const Task& task) {
  const Lu<T> lu = FactorLu<T>(device, task);
  const Stack<T> first = task.Output<T>(0);
  const auto log_abs = task.op() == Op::kSlogdet ? task.Output<Real<T>>(1) : Stack<Real<T>>();
  device.Reduce(
      task.count(), lu.factors.rows, Determinant<T>::Of(T(1)),
      [=] LINALGD_HD(int64_t b, int64_t k) {
        const T pivot = lu.factors(b, k, k);
        return Determinant<T>::Of(lu.pivots(b, k) == k + 1 ? pivot : -pivot);
      },
      Times(),
      [=] LINALGD_HD(int64_t b, Determinant<T> det) { det.Store(lu.infos(b), first, log_abs, b); });
}

}  // namespace linalgd::routines
