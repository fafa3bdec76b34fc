// LAPACK's L is a product in which exchanges and columns alternate. With the later exchanges
// applied to each column it becomes P A P^T = L D L^H for one triangle L, which Trsm can take.
#pragma once

#include <cstdint>

#include "backend/routines/ldl_block.h"
#include "backend/routines/lu.h"

namespace linalgd::routines {

// For each row: whom it was exchanged with, as in LU, and the width of the block that starts there.
struct Blocks {
  Stack<int32_t> exchanges;
  Stack<int32_t> widths;
};

// Invalid pivots set `infos`, and count as none from there on.
template <class Device>
Blocks ReadBlocks(Device& device, Stack<int32_t> given, Infos infos) {
  const auto n = static_cast<int32_t>(given.rows);
  const Blocks blocks{NewCopy(device, given), NewStack<int32_t>(device, given.count, n)};
  device.ForEach(given.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    int32_t* pivots = blocks.exchanges.Matrix(b);
    for (int32_t k = 0; k < n; ++k) {
      const int32_t pivot = pivots[k];
      const bool is_pair = pivot < -(k + 1) && pivot >= -n && pivots[k + 1] == pivot;
      const bool is_single = pivot > k && pivot <= n;
      if (!is_pair && !is_single && infos(b) == 0) infos(b) = kInfoInvalidPivots;
      blocks.widths(b, k) = is_pair ? 2 : 1;
      if (!is_single) pivots[k] = k + 1;
      if (!is_pair) continue;
      blocks.widths(b, ++k) = 0;
      pivots[k] = -pivot;
    }
  });
  return blocks;
}

// Leaves L below the diagonal of `ld`, and returns what D has just below its diagonal.
template <class Device, class T>
Stack<T> Untangle(Device& device, Stack<T> ld, Blocks blocks) {
  const Stack<T> below = NewStack<T>(device, ld.count, ld.rows);
  device.ForEach(ld.count, ld.cols, 1, [=] LINALGD_HD(int64_t b, int64_t j, int64_t) {
    const bool starts_pair = blocks.widths(b, j) == 2;
    below(b, j) = T(0);
    if (starts_pair) Swap(below(b, j), ld(b, j + 1, j));
    for (int64_t k = j + (starts_pair ? 2 : 1); k < ld.rows; ++k)
      Swap(ld(b, k, j), ld(b, blocks.exchanges(b, k) - 1, j));
  });
  return below;
}

// D, of which a row belongs to a block of order 2 only if that has an entry off the diagonal.
template <class T>
struct BlockDiagonal {
  Stack<T> diagonal;  // On the diagonal of a matrix.
  Stack<T> below;
  Mirror mirror;

  LINALGD_HD bool StartsPair(int64_t b, int64_t k) const { return k >= 0 && below(b, k) != T(0); }
  LINALGD_HD Block<T> Pair(int64_t b, int64_t k) const {
    return {diagonal(b, k, k), below(b, k), diagonal(b, k + 1, k + 1), mirror};
  }
  LINALGD_HD bool IsSingularAt(int64_t b, int64_t k) const {
    if (StartsPair(b, k)) return Pair(b, k).determinant() == T(0);
    return !StartsPair(b, k - 1) && diagonal(b, k, k) == T(0);
  }
};

template <class T, class Device>
void LdlSolve(Device& device, const Task& task) {
  const Mirror mirror{task.options().symmetric};
  // The factors and the pivots are combined, so one that is shared is copied unless both are.
  const Batch& batch = task.problem().batch;
  const bool alike = batch.repeats[0] == batch.repeats[1];
  const BatchMap map = alike ? task.map(0) : BatchMap();
  const Pattern lower =
      Pattern::Triangle(false, mirror.symmetric ? Pattern::kStored : Pattern::kReal);
  const Stack<T> ld = LoadScreened(device, task, alike ? task.Distinct<T>(0) : task.Operand<T>(0),
                                   map, {.pattern = lower});
  const int64_t n = ld.rows;
  const Infos infos = NewInfos(device, ld.count);
  const Blocks blocks =
      ReadBlocks(device, alike ? task.Distinct<int32_t>(1) : task.Operand<int32_t>(1), infos);
  const BlockDiagonal<T> distinct{ld, Untangle(device, ld, blocks), mirror};
  FindFirst(device, n, infos,
            [=] LINALGD_HD(int64_t b, int64_t k) { return distinct.IsSingularAt(b, k); });
  Report(device, task, infos.Through(map, task.count()));

  const Stack<int32_t> order = RowOrder(device, blocks.exchanges, infos).Through(map, task.count());
  const Stack<T> l = ld.Through(map, task.count());
  const BlockDiagonal<T> d{l, distinct.below.Through(map, task.count()), mirror};
  const Stack<T> x = LoadForEach<T>(device, task, 2, {.rows_from = order});
  Trsm(device, {.unit = true}, l, x);
  device.ForEach(x.count, n, x.cols, [=] LINALGD_HD(int64_t b, int64_t k, int64_t j) {
    if (d.StartsPair(b, k - 1) || d.IsSingularAt(b, k)) return;
    if (d.StartsPair(b, k)) return d.Pair(b, k).Solve(x(b, k, j), x(b, k + 1, j));
    x(b, k, j) = x(b, k, j) / l(b, k, k);
  });
  Trsm(device, {.trans = mirror.symmetric ? Transpose::kYes : Transpose::kConjugate, .unit = true},
       l, x);
  Copy(device, x, task.Output<T>(0), {.rows_to = order});
}

}  // namespace linalgd::routines
