// QR in which each step takes the longest column that is left. The lengths are summed anew at each
// step: LAPACK's updates of them lose their digits on matrices such as Kahan's.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "backend/routines/qr.h"

namespace linalgd::routines {

// The squared length of each column.
template <class Device, class T>
void SumSquares(Device& device, Stack<T> a, Stack<double> squares) {
  device.Reduce(
      a.count * a.cols, a.rows, 0.0,
      [=] LINALGD_HD(int64_t c, int64_t i) { return SquaredAbs(a(c / a.cols, i, c % a.cols)); },
      Plus(), [=] LINALGD_HD(int64_t c, double sum) { squares(c / a.cols, c % a.cols) = sum; });
}

// Exchanges the first column with the one that has the most `squares`, in `a` and in `order`.
template <class Device, class T>
void BringLongestForward(Device& device, Stack<T> a, Stack<double> squares, Stack<int32_t> order,
                         Infos chosen) {
  device.Reduce(
      a.count, a.cols, Candidate<double>{-1, 0},
      [=] LINALGD_HD(int64_t b, int64_t j) {
        return Candidate<double>{squares(b, j), static_cast<int>(j)};
      },
      Larger(),
      [=] LINALGD_HD(int64_t b, Candidate<double> longest) {
        chosen(b) = longest.row;
        Swap(order(b, 0), order(b, longest.row));
      });
  device.ForEach(a.count, a.rows, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    Swap(a(b, i, 0), a(b, i, chosen(b)));
  });
}

// Turns the first column of the normalized `a` into an entry of R above a reflector, as LAPACK's
// larfg does.
template <class Device, class T>
void MakeReflector(Device& device, Stack<T> a, Stack<T> tau, Stack<Wide<T>> factors) {
  // Such a column is nothing beside the matrix, and its squares may have underflowed.
  constexpr double kNegligible = 0x1p-900;
  device.Reduce(
      a.count, a.rows - 1, 0.0,
      [=] LINALGD_HD(int64_t b, int64_t i) { return SquaredAbs(a(b, i + 1)); }, Plus(),
      [=] LINALGD_HD(int64_t b, double below) {
        const auto alpha = Convert<Wide<T>>(a(b));
        const double squares = below + Square(alpha);
        const bool idle = squares < kNegligible || (below == 0 && Im(alpha) == 0);
        const double beta = idle ? Re(alpha) : -std::copysign(std::sqrt(squares), Re(alpha));
        const Wide<T> gap = alpha - Wide<T>(beta);
        tau(b) = idle ? T(0) : Convert<T>(-gap / beta);
        factors(b) = idle ? Wide<T>(0) : Wide<T>(1) / gap;
        a(b) = Convert<T>(beta);
      });
  device.ForEach(a.count, a.rows - 1, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    a(b, i + 1) = Convert<T>(Convert<Wide<T>>(a(b, i + 1)) * factors(b));
  });
}

// Applies the adjoint of the reflector in the first column to the other columns.
template <class Device, class T>
void ReflectTheRest(Device& device, Stack<T> a, Stack<T> tau, Stack<T> weights) {
  const Stack<T> rest = a.Cols(1, a.cols - 1);
  device.Reduce(
      rest.count * rest.cols, rest.rows, Wide<T>(0),
      [=] LINALGD_HD(int64_t c, int64_t i) {
        const T entry = rest(c / rest.cols, i, c % rest.cols);
        return Convert<Wide<T>>(i == 0 ? entry : Conj(a(c / rest.cols, i)) * entry);
      },
      Plus(),
      [=] LINALGD_HD(int64_t c, Wide<T> sum) {
        weights(c / rest.cols, c % rest.cols) = Conj(tau(c / rest.cols)) * Convert<T>(sum);
      });
  device.ForEach(rest.count, rest.rows, rest.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    rest(b, i, j) = MinusProduct(rest(b, i, j), i == 0 ? T(1) : a(b, i), weights(b, j));
  });
}

// The batch goes through the columns together.
template <class Device, class T>
void FactorByColumns(Device& device, Stack<T> a, Stack<T> tau, Stack<int32_t> order) {
  device.ForEach(a.count, a.cols, 1, [=] LINALGD_HD(int64_t b, int64_t j, int64_t) {
    order(b, j) = static_cast<int32_t>(j);
  });
  const Stack<double> squares = NewStack<double>(device, a.count, a.cols);
  const Stack<T> weights = NewStack<T>(device, a.count, a.cols);
  const Stack<Wide<T>> factors = NewStack<Wide<T>>(device, a.count, 1);
  const Infos chosen = NewStack<int32_t>(device, a.count, 1);
  for (int64_t k = 0; k < tau.rows; ++k) {
    const Stack<T> left = a.Block(k, k, a.rows - k, a.cols - k);
    SumSquares(device, left, squares);
    BringLongestForward(device, a.Cols(k, left.cols), squares, order.Rows(k, left.cols), chosen);
    MakeReflector(device, left, tau.Rows(k, 1), factors);
    ReflectTheRest(device, left, tau.Rows(k, 1), weights);
  }
}

template <class T, class Device>
void PivotedQr(Device& device, const Task& task) {
  const Stack<T> a = Load<T>(device, task, 0);
  const Exponents exponents = Normalize(device, a);
  const Stack<T> tau = NewStack<T>(device, a.count, std::min(a.rows, a.cols));
  const Stack<int32_t> order = task.Output<int32_t>(task.options().mode == QrMode::kR ? 1 : 2);
  if (!Geqp3(device, a, tau, order)) FactorByColumns(device, a, tau, order);
  Rescale(device, a.Rows(0, tau.rows), exponents, -1, Pattern::Triangle(true));
  StoreQr(device, task, Reflectors<T>{a, tau}, false);
}

}  // namespace linalgd::routines
