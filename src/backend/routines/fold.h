// Shortens a tall matrix without changing its singular values: each band of rows is replaced by the
// R of its QR factorization. So no sum has more terms than a band has rows, and rounding errors do
// not grow with the height. In one QR of millions of rows, they would hide a repeated column.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/routines/qr.h"

namespace linalgd::routines {

// Returns each matrix as `bands` packed ones of `height` rows. The first `used` rows of each come
// from `a` while it lasts, and the rest are zeros.
template <class Device, class T>
Stack<T> CutIntoBands(Device& device, Stack<T> a, int64_t bands, int64_t used, int64_t height) {
  const Stack<T> cut = NewStack<T>(device, a.count * bands, height, a.cols);
  device.ForEach(cut.count, height, a.cols, [=] LINALGD_HD(int64_t c, int64_t i, int64_t j) {
    const int64_t row = (c % bands * used) + i;
    cut(c, i, j) = i < used && row < a.rows ? a(c / bands, row, j) : T(0);
  });
  return cut;
}

// The reverse: a packed stack with `rows` rows, from the first `used` of each band.
template <class Device, class T>
Stack<T> JoinBands(Device& device, Stack<T> cut, int64_t bands, int64_t used, int64_t rows,
                   Pattern pattern = {}) {
  const Stack<T> a = NewStack<T>(device, cut.count / bands, rows, cut.cols);
  device.ForEach(a.count, rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    a(b, i, j) = pattern.Read(cut, (b * bands) + (i / used), i % used, j);
  });
  return a;
}

// The Q of a = Q `shorter`, which has orthonormal columns.
template <class T>
struct Fold {
  Stack<T> shorter;
  Reflectors<T> q;  // Of each band.
  int64_t rows;
  int64_t bands;

  int64_t height() const { return q.h.rows; }
  int64_t kept() const { return q.h.cols; }
};

// A band has several times as many rows as columns, or folding would gain little.
template <class T>
int64_t BandHeight(const Stack<T>& a) {
  return std::max(kLongestColumn / 2, 4 * a.cols);
}

template <class T>
bool NeedsFolding(const Stack<T>& a) {
  return !a.empty() && a.rows > 2 * BandHeight(a);
}

template <class Device, class T>
Fold<T> FoldRows(Device& device, Stack<T> a) {
  const int64_t bands = CeilDiv(a.rows, BandHeight(a));
  const int64_t height = CeilDiv(a.rows, bands);
  const Reflectors<T> q = FactorQr(device, CutIntoBands(device, a, bands, height, height));
  return {JoinBands(device, q.h, bands, a.cols, bands * a.cols, Pattern::Triangle(true)), q, a.rows,
          bands};
}

// The fold as seen from a batch of `count`, whose matrices `map` leads to the folded ones.
template <class Device, class T>
Fold<T> SpreadFold(Device& device, Fold<T> fold, BatchMap map, int64_t count) {
  if (map.is_identity()) return fold;
  const int64_t bands = fold.bands;
  const Infos table = NewStack<int32_t>(device, Narrow(count * bands), 1);
  device.ForEach(count, bands, 1, [=] LINALGD_HD(int64_t b, int64_t band, int64_t) {
    table((b * bands) + band) = static_cast<int32_t>((map(b) * bands) + band);
  });
  const BatchMap to_band{.table = table.data};
  fold.q = {fold.q.h.Through(to_band, table.count), fold.q.tau.Through(to_band, table.count)};
  return fold;
}

// Q y.
template <class Device, class T>
Stack<T> Unfold(Device& device, const Fold<T>& fold, Stack<T> y) {
  const Stack<T> cut = CutIntoBands(device, y, fold.bands, fold.kept(), fold.height());
  ApplyQ(device, fold.q, Apply::kQ, cut);
  return JoinBands(device, cut, fold.bands, fold.height(), fold.rows);
}

// Returns Q^H c, and adds the squared norm of what is left of column j to sums(b, j).
template <class Device, class T>
Stack<T> Project(Device& device, const Fold<T>& fold, Stack<T> c, Stack<double> sums) {
  const int64_t bands = fold.bands;
  const int64_t kept = fold.kept();
  const int64_t left = fold.height() - kept;
  const Stack<T> cut = CutIntoBands(device, c, bands, fold.height(), fold.height());
  ApplyQ(device, fold.q, Apply::kAdjoint, cut);
  device.Reduce(
      c.count * c.cols, bands * left, 0.0,
      [=] LINALGD_HD(int64_t k, int64_t i) {
        return SquaredAbs(
            cut((k / cut.cols * bands) + (i / left), kept + (i % left), k % cut.cols));
      },
      Plus(), [=] LINALGD_HD(int64_t k, double sum) { sums(k / cut.cols, k % cut.cols) += sum; });
  return JoinBands(device, cut, bands, kept, bands * kept);
}

}  // namespace linalgd::routines
