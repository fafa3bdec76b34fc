// A matrix times a vector, which is where a check spends its time.
//
// A Team is the threads that check one matrix: one on a CPU. It has `lane` and `size`, and:
//
//   Sync()
//   Sum(x)                 over the team, for every thread; it is also a Sync()
//   ShareLog(view)         the logarithm of how many neighbouring threads share a row
//   SumOfShare(x, log)     over those
//   AnyInStep(condition)   over the teams that must make the same calls as this one
#pragma once

#include <bit>
#include <cstdint>

#include "backend/checks/view.h"

namespace linalgd::checks {

// 2^exponent, or 0 where that is not a normal number.
LINALGD_HD inline double PowerOfTwo(int exponent) {
  return exponent < -1022 ? 0 : std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

// A squared Frobenius norm, in units of 4^exponent.
struct Size {
  double squares = 1;
  int exponent = 0;
};

// Sets y to `scale` m x, or adds that to it. Returns this thread's part of the squared norm of
// `scale` m.
template <class T, class Team>
LINALGD_HD double MultiplyPart(Team team, const View& m, double scale, const Number* x, Number* y,
                               bool add) {
  const int share_log = team.ShareLog(m);
  const int own = team.lane & ((1 << share_log) - 1);
  const bool whole = m.part.below && m.part.above;
  // The rows of an upper triangle are read from their end, where they all begin alike.
  const int start = m.part.below ? own : m.cols - 1 - own;
  const int stride = (m.part.below ? 1 : -1) * (1 << share_log);
  const double scale_of_im = m.conjugate ? -scale : scale;
  double squares = 0;
  for (int first = 0; first < m.rows; first += team.size >> share_log) {
    const int i = first + (team.lane >> share_log);
    int length = m.part.above ? m.cols - 1 - i : 0;
    if (m.part.below) length = whole || m.cols < i ? m.cols : i;
    if (i >= m.rows) length = 0;

    Number sum(0);
    const auto take = [&](T stored, Number factor) {
      const auto entry = FromParts<Wide<T>>(Re(stored) * scale, Im(stored) * scale_of_im);
      squares += Square(entry);
      sum = sum + (factor * entry);
    };
    const T* row = reinterpret_cast<const T*>(m.data) + (int64_t{i} * m.row_step);
    const T* entry = row + (int64_t{start} * m.col_step);
    const Number* factor = x + start;
    const int steps = (length - own + (1 << share_log) - 1) >> share_log;
    LINALGD_UNROLL(sizeof(T) < 16 ? 8 : 4)
    for (int k = 0; k < steps; ++k, entry += int64_t{stride} * m.col_step, factor += stride) {
      take(*entry, *factor);
    }
    const bool leads = own == 0 && i < m.rows;
    if (!whole && leads && i < m.cols && m.part.diagonal != Part::kZeros) {
      const T stored = m.part.diagonal == Part::kOnes ? T(1) : row[int64_t{i} * m.col_step];
      take(m.part.diagonal == Part::kReal ? T(Re(stored)) : stored, x[i]);
    }
    sum = team.SumOfShare(sum, share_log);
    if (leads) y[i] = add ? y[i] + sum : sum;
  }
  return squares;
}

// Sets y to m x / 2^exponent, syncs, and returns the size of m. The exponent is 0 unless the norm
// is so far from 1 that a product of several such would leave the range.
template <class Team>
LINALGD_HD LINALGD_NOINLINE Size Multiply(Team team, View m, const Number* x, Number* y) {
  constexpr double kLargestSquares = 0x1p120;
  constexpr int kExponentStep = 100;
  constexpr int kMostSteps = 10;
  for (int steps = 0, exponent = 0;; ++steps) {
    const double scale = PowerOfTwo(-exponent);
    // Rounding among subnormal numbers is as coarse as it is at the least normal one.
    double squares = Square(m.tiny() * scale * (m.rows + static_cast<double>(m.cols)));
    View half = m;
    for (int pass = 0; pass < (m.part.hermitian ? 2 : 1); ++pass) {
      squares += team.Sum(OfType(m.dtype, [&](auto zero) {
        return MultiplyPart<decltype(zero)>(team, half, scale, x, y, pass == 1);
      }));
      half = m.Adjoint();
      half.part.diagonal = Part::kZeros;
    }
    if (m.unitary) return {};
    const int direction =
        (squares > kLargestSquares ? 1 : 0) - (squares < 1 / kLargestSquares ? 1 : 0);
    if (steps == kMostSteps || !team.AnyInStep(direction != 0)) return {squares, exponent};
    exponent += direction * kExponentStep;
  }
}

}  // namespace linalgd::checks
