// Bunch and Kaufman's factorization of a lower triangle, in the form of LAPACK's sytrf and hetrf.
// The batch goes through the columns together, and a matrix sits out the second column of a block.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/routines/ldl_block.h"
#include "backend/routines/staging.h"

namespace linalgd::routines {

// What one matrix does at one column. Rows count from that column.
template <class R>
struct LdlStep {
  Candidate<R> largest;  // Below the diagonal.
  int width;             // Of the block that starts here, or 0.
  int partner;           // The row that is exchanged with the block's last.
};

// `a` and `pivots` begin at column `first` of the whole.
template <class Device, class T>
void ChooseBlock(Device& device, Stack<T> a, int32_t first, Stack<LdlStep<Real<T>>> steps,
                 Stack<int32_t> pivots, Infos infos) {
  using R = Real<T>;
  // (1 + sqrt(17)) / 8, with which two small blocks may grow the entries as much as a large one.
  constexpr R kAlpha = 0.6403882032022076;
  device.Reduce(
      a.count, a.rows - 1, Candidate<R>{0, 0},
      [=] LINALGD_HD(int64_t b, int64_t i) {
        return Candidate<R>{Abs1(a(b, i + 1)), static_cast<int>(i + 1)};
      },
      Larger(), [=] LINALGD_HD(int64_t b, Candidate<R> largest) { steps(b).largest = largest; });
  device.Reduce(
      a.count, a.rows, R(0),
      [=] LINALGD_HD(int64_t b, int64_t j) {
        const int64_t row = steps(b).largest.row;
        return j == row ? R(0) : Abs1(j < row ? a(b, row, j) : a(b, j, row));
      },
      Larger(),
      [=] LINALGD_HD(int64_t b, R in_row) {
        LdlStep<R>& step = steps(b);
        step.width = first > 0 && step.width == 2 ? 0 : 1;
        step.partner = 0;
        if (step.width == 0) return;
        const R in_column = step.largest.magnitude;
        const R diagonal = Abs1(a(b));
        if (diagonal == 0 && in_column == 0 && infos(b) == 0) infos(b) = first + 1;
        // The second product may underflow.
        const bool is_small = diagonal == 0 || diagonal < kAlpha * in_column * (in_column / in_row);
        if (diagonal < kAlpha * in_column && is_small) {
          step.partner = step.largest.row;
          if (Abs1(a(b, step.partner, step.partner)) < kAlpha * in_row) step.width = 2;
        }
        const int32_t pivot = first + step.partner + 1;
        for (int k = 0; k < step.width; ++k) pivots(b, k) = step.width == 1 ? pivot : -pivot;
      });
}

// Exchanges two rows, and the same two columns, in what is left of a lower triangle.
template <class Device, class T>
void ExchangeForBlock(Device& device, Stack<T> a, Stack<LdlStep<Real<T>>> steps, Mirror mirror) {
  device.ForEach(a.count, a.rows, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const int own = steps(b).width - 1;
    const int partner = steps(b).partner;
    if (own < 0 || partner == own) return;
    if (i < own) {
      Swap(a(b, own, i), a(b, partner, i));
    } else if (i == own) {
      Swap(a(b, own, own), a(b, partner, partner));
    } else if (i < partner) {
      const T entry = mirror(a(b, i, own));
      a(b, i, own) = mirror(a(b, partner, i));
      a(b, partner, i) = entry;
    } else if (i == partner) {
      a(b, i, own) = mirror(a(b, i, own));
    } else {
      Swap(a(b, i, own), a(b, i, partner));
    }
  });
}

// Puts the multipliers below the block, and updates the rest. `saved` is scratch of two columns.
template <class Device, class T>
void EliminateBlock(Device& device, Stack<T> a, Stack<LdlStep<Real<T>>> steps, Mirror mirror,
                    Stack<T> saved) {
  device.ForEach(a.count, a.rows, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const int width = steps(b).width;
    if (width == 0 || i < width) return;
    T x = saved(b, i, 0) = mirror(a(b, i, 0));
    if (width == 1) {
      if (a(b) != T(0)) a(b, i, 0) = a(b, i, 0) / a(b);
      return;
    }
    T y = saved(b, i, 1) = mirror(a(b, i, 1));
    Block<T>(a(b), a(b, 1, 0), a(b, 1, 1), mirror).Solve(x, y);
    a(b, i, 0) = mirror(x);
    a(b, i, 1) = mirror(y);
  });
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (i < j) return;
    const int width = steps(b).width;
    if (width == 0 || j < width) return;
    T entry = MinusProduct(a(b, i, j), a(b, i, 0), saved(b, j, 0));
    if (width == 2) entry = MinusProduct(entry, a(b, i, 1), saved(b, j, 1));
    a(b, i, j) = i == j && !mirror.symmetric ? T(Re(entry)) : entry;
  });
}

template <class Device, class T>
void FactorByColumns(Device& device, Stack<T> a, Mirror mirror, Stack<int32_t> pivots,
                     Infos infos) {
  const auto steps = NewStack<LdlStep<Real<T>>>(device, a.count, 1);
  const Stack<T> saved = NewStack<T>(device, a.count, a.rows, 2);
  for (int32_t k = 0; k < a.rows; ++k) {
    const Stack<T> left = a.Block(k, k, a.rows - k, a.rows - k);
    ChooseBlock(device, left, k, steps, pivots.Rows(k, left.rows), infos);
    ExchangeForBlock(device, left, steps, mirror);
    EliminateBlock(device, left, steps, mirror, saved);
  }
}

template <class T, class Device>
void LdlFactor(Device& device, const Task& task) {
  const Mirror mirror{task.options().symmetric};
  const Stack<T> a = Load<T>(device, task, 0, {.pattern = mirror.lower()});
  // LAPACK reads them back as indices, so they must not lie where a client can rewrite them.
  const Stack<int32_t> pivots = NewStack<int32_t>(device, a.count, a.rows);
  const Infos infos = NewInfos(device, a.count);
  if (!Sytrf(device, a, mirror.symmetric, pivots, infos))
    FactorByColumns(device, a, mirror, pivots, infos);
  Report(device, task, infos);
  Copy(device, a, task.Output<T>(0));
  Copy(device, pivots, task.Output<int32_t>(1));
}

}  // namespace linalgd::routines
