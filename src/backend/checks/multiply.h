// A matrix times a vector, which is where a check spends its time.
//
// A Team is the threads that check one matrix: one on a CPU. It has `lane` and `size`, and:
//
//   kReadsOnlyFloats             whether all its matrices are known to be of float32
//   Sync()
//   Sum(x)                       over the team, for every thread; it is also a Sync()
//   Share(lines, length, by_rows, widest)
//                                how it shares lines of `length` steps, which lie in one piece if
//                                `by_rows`; a line needs 2^widest threads to be read at full speed
//   SumOfShare(sums, sharing)    in place, over the threads that share a line
//   AnyInStep(condition)         over the teams that must make the same calls as this one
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

// This thread takes every `lines`-th line from `line` on, and of each every 2^log-th step from
// `own` on. The threads that share a line are `apart` lanes apart.
struct Sharing {
  int line = 0;
  int lines = 1;
  int own = 0;
  int log = 0;
  int apart = 1;
};

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): no side is above 2^29.

// One reading of a matrix, which sets y to `scale` m x.
template <class T>
struct Pass {
  View m;
  double scale;
  const Number* x;
  Number* y;
  // A Hermitian matrix is its triangle, with whole tiles on the diagonal, plus the adjoint of the
  // triangle's other tiles. This is set for the latter.
  bool mirrored = false;
  double squares = 0;

  // Returns this thread's part of the squared norm of `scale` m.
  template <class Team>
  LINALGD_HD double Run(Team team) {
    const int ragged = m.rows | m.cols | (m.col_step == 1 ? m.row_step : m.col_step);
    const bool tiled =
        kTile > 1 && ragged % kTile == 0 && reinterpret_cast<uintptr_t>(m.data) % 16 == 0;
    LINALGD_UNROLL(1)
    for (;; mirrored = true) {
      if (!tiled) {
        InTiles<1, true>(team, m.col_step == 1);
      } else if (m.col_step == 1) {
        InTiles<kTile, true>(team, true);
      } else {
        InTiles<kTile, false>(team, false);
      }
      if (mirrored || !m.pattern.hermitian || (tiled && m.rows == kTile)) return squares;
      team.Sync();
      m = m.Adjoint();
    }
  }

 private:
  // The side of a tile, whose lines are read 16 bytes at a time.
  static constexpr int kTile = sizeof(T) < 16 ? 4 : 1;

  template <int kSide>
  struct alignas(kSide == 1 ? sizeof(T) : 16) Line {
    T at[kSide];
  };

  LINALGD_HD const T* data() const { return reinterpret_cast<const T*>(m.data); }

  LINALGD_HD void Take(T stored, Number factor, Number& sum) {
    const auto entry =
        FromParts<Wide<T>>(Re(stored) * scale, Im(stored) * (m.conjugate ? -scale : scale));
    squares += Square(entry);
    sum = sum + (factor * entry);
  }

  // What an entry of a tile on the diagonal counts as.
  LINALGD_HD T Masked(T stored, T opposite, int i, int j) const {
    if (i == j) return m.pattern.OnDiagonal(stored);
    if (m.pattern.Reads(i, j)) return stored;
    return m.pattern.hermitian ? Conj(opposite) : T(0);
  }

  template <int kSide, bool kByRows>
  LINALGD_HD void TakeTile(const T* corner, const Number* factors, bool masked,
                           Number (&sums)[kSide]) {
    const int64_t step = kByRows ? m.row_step : m.col_step;
    Line<kSide> tile[kSide];
    const auto entry = [&](int i, int j) -> T& { return kByRows ? tile[i].at[j] : tile[j].at[i]; };
    LINALGD_UNROLL(kSide)
    for (int k = 0; k < kSide; ++k) {
      tile[k] = *reinterpret_cast<const Line<kSide>*>(corner + (k * step));
    }
    if (masked) {
      LINALGD_UNROLL(kSide * kSide)
      for (int k = 0; k < kSide * kSide; ++k) {
        const int i = k / kSide;
        const int j = k % kSide;
        entry(i, j) = Masked(entry(i, j), entry(j, i), i, j);
      }
    }
    LINALGD_UNROLL(kSide)
    for (int j = 0; j < kSide; ++j) {
      const Number factor = factors[j];
      LINALGD_UNROLL(kSide)
      for (int i = 0; i < kSide; ++i) Take(entry(i, j), factor, sums[i]);
    }
  }

  // Counts rows and columns in tiles. With a side of 1, kByRows makes no difference.
  template <int kSide, bool kByRows, class Team>
  LINALGD_HD void InTiles(Team team, bool by_rows) {
    const int rows = static_cast<unsigned>(m.rows) / kSide;
    const int cols = static_cast<unsigned>(m.cols) / kSide;
    const Sharing sharing = team.Share(rows, cols, by_rows, kSide > 1 ? 3 : (by_rows ? 5 : 0));
    const bool whole = m.pattern.below && m.pattern.above;
    // The rows of an upper triangle are read from their end, where they all begin alike.
    const int start = m.pattern.below ? sharing.own : cols - 1 - sharing.own;
    const int stride = (m.pattern.below ? 1 : -1) * (1 << sharing.log);
    LINALGD_UNROLL(1)
    for (int i = sharing.line; i - sharing.line < rows; i += sharing.lines) {
      // Those off the diagonal, and the one on it.
      int length = m.pattern.above ? cols - 1 - i : 0;
      if (m.pattern.below) length = whole || cols < i ? cols : i;
      const bool has_diagonal = !whole && !mirrored && i < cols && i < rows && sharing.own == 0;
      const int steps =
          i < rows ? (length - sharing.own + (1 << sharing.log) - 1) >> sharing.log : 0;

      const T* row = data() + (int64_t{i} * kSide * m.row_step);
      const int64_t step = int64_t{kSide} * m.col_step;
      Number sums[kSide] = {};
      if (has_diagonal) TakeTile<kSide, kByRows>(row + (i * step), x + (i * kSide), true, sums);
      LINALGD_UNROLL(kSide == 1 ? 4 : 1)
      for (int k = 0, j = start; k < steps; ++k, j += stride) {
        TakeTile<kSide, kByRows>(row + (j * step), x + (j * kSide), false, sums);
      }
      team.SumOfShare(sums, sharing);
      if (sharing.own != 0 || i >= rows) continue;
      LINALGD_UNROLL(kSide)
      for (int k = 0; k < kSide; ++k) {
        y[(i * kSide) + k] = mirrored ? y[(i * kSide) + k] + sums[k] : sums[k];
      }
    }
  }
};

// Calls `read(scale)`, which returns a squared norm, with the scale 2^-exponent. The exponent is 0
// unless the norm is so far from 1 that a product of several such would leave the range.
template <class Team, class Read>
LINALGD_HD Size InRange(Team team, double least_norm, Read read) {
  constexpr double kLargestSquares = 0x1p120;
  constexpr int kExponentStep = 100;
  constexpr int kMostSteps = 10;
  double scale = 1;
  LINALGD_UNROLL(1)
  for (int steps = 0, exponent = 0;; ++steps) {
    const double squares = read(scale) + Square(least_norm * scale);
    const bool large = squares > kLargestSquares;
    const bool outside = large || squares < 1 / kLargestSquares;
    if (!team.AnyInStep(outside) || steps == kMostSteps) return {squares, exponent};
    if (outside) exponent += large ? kExponentStep : -kExponentStep;
    scale = PowerOfTwo(-exponent);
  }
}

// Sets y to m x / 2^exponent, syncs, and returns the size of m.
template <class Team>
LINALGD_HD LINALGD_NOINLINE Size Multiply(Team team, View m, const Number* x, Number* y) {
  return InRange(team, m.least_norm(), [&](double scale) {
    const double squares =
        OfType(Team::kReadsOnlyFloats ? DType::kFloat32 : m.dtype,
               [&](auto zero) { return Pass<decltype(zero)>{m, scale, x, y}.Run(team); });
    if (!m.unitary) return team.Sum(squares);
    team.Sync();
    return 1.0;
  });
}

// The same for a column or a diagonal matrix, which is not conjugated: y(i) is entry i times
// x(i `x_step`), or 0 beyond `length`. For small matrices, the general way would double the cost.
template <class Team>
LINALGD_HD LINALGD_NOINLINE Size MultiplyEntries(Team team, const std::byte* data, DType dtype,
                                                 int step, int length, double least_norm,
                                                 const Number* x, int x_step, Number* y, int rows) {
  constexpr int kBatch = 4;  // Loads in flight.
  LINALGD_UNROLL(1)
  for (int i = length + team.lane; i < rows; i += team.size) y[i] = 0;
  return InRange(team, least_norm, [&](double scale) {
    return team.Sum(OfType(dtype, [&](auto zero) {
      using T = decltype(zero);
      double squares = 0;
      LINALGD_UNROLL(1)
      for (int first = team.lane; first < length; first += kBatch * team.size) {
        T stored[kBatch] = {};
        LINALGD_UNROLL(kBatch)
        for (int k = 0, i = first; k < kBatch; ++k, i += team.size) {
          if (i < length) stored[k] = reinterpret_cast<const T*>(data)[int64_t{i} * step];
        }
        LINALGD_UNROLL(kBatch)
        for (int k = 0, i = first; k < kBatch; ++k, i += team.size) {
          const auto entry = Convert<Wide<T>>(stored[k]) * scale;
          squares += Square(entry);
          if (i < length) y[i] = x[i * x_step] * entry;
        }
      }
      return squares;
    }));
  });
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace linalgd::checks
