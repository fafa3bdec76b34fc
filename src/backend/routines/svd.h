#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/routines/fold.h"
#include "backend/routines/svd_by_eigh.h"

namespace linalgd::routines {

template <class T>
struct SvdFactors {
  Stack<T> u;
  Stack<Real<T>> s;
  Stack<T> vh;
  Infos infos;
};

// The work is done on tall matrices, so a wide one is taken as its conjugate transpose.
inline Transpose ToTall(const Task& task) {
  return task.spec(0).rows < task.spec(0).cols ? Transpose::kConjugate : Transpose::kNo;
}

// Destroys the square `a`. At least the first `wanted` vectors are found, or with 0 the values
// alone.
template <class Device, class T>
SvdFactors<T> DecomposeSquare(Device& device, Stack<T> a, int64_t wanted) {
  const int64_t n = a.rows;
  SvdFactors<T> svd{.s = NewStack<Real<T>>(device, a.count, n), .infos = NewInfos(device, a.count)};
  if (wanted > 0) {
    svd.u = NewStack<T>(device, a.count, n, n);
    svd.vh = NewStack<T>(device, a.count, n, n);
  }
  if (wanted > 0 && wanted < n &&
      GesvdSubset(device, a, svd.s, svd.u.Cols(0, wanted), svd.vh.Rows(0, wanted), svd.infos)) {
    svd.u = svd.u.Cols(0, wanted);
    svd.vh = svd.vh.Rows(0, wanted);
  } else if (!Gesvd(device, a, svd.s, svd.u, svd.vh, svd.infos)) {
    SvdByEigh(device, a, svd.s, svd.u, svd.vh, svd.infos);
  }
  Retire(device, svd.u, svd.infos);
  Retire(device, svd.vh, svd.infos);
  return svd;
}

// Destroys the packed, tall or square `a`. `u` gets at least `u_cols` columns, and with 0 of them
// the values alone are found.
template <class Device, class T>
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the height.
SvdFactors<T> Decompose(Device& device, Stack<T> a, int64_t u_cols) {
  const int64_t n = a.cols;
  if (NeedsFolding(a) && u_cols <= n) {
    const Fold<T> fold = FoldRows(device, a);
    SvdFactors<T> svd = Decompose(device, fold.shorter, u_cols);
    if (u_cols > 0) svd.u = Unfold(device, fold, svd.u);
    return svd;
  }
  const bool tall = a.rows > n;
  Reflectors<T> q;
  Stack<T> square = a;
  if (tall) {
    q = FactorQr(device, a);
    square = NewCopy(device, a.Rows(0, n), {.pattern = Pattern::Triangle(true)});
  }

  SvdFactors<T> svd = DecomposeSquare(device, square, u_cols);
  if (tall && u_cols > 0) {
    const Stack<T> u = NewIdentity<T>(device, a.count, a.rows, u_cols);
    Copy(device, svd.u.Cols(0, std::min(n, u_cols)), u);
    ApplyQ(device, q, Apply::kQ, u);
    svd.u = u;
  }
  return svd;
}

// Serves `svd` and `svdvals`. The outputs' shapes say how many of the largest are wanted.
template <class T, class Device>
void Svd(Device& device, const Task& task) {
  const Transpose trans = ToTall(task);
  const Stack<T> a = Load<T>(device, task, 0, {.trans = trans});
  const Exponents exponents = Normalize(device, a);
  const bool vectors = task.Has(kFirstOutput + 1);
  const bool wide = trans != Transpose::kNo;
  const Stack<T> u = task.Output<T>(wide ? 2 : 0);
  const int64_t u_cols = wide ? u.rows : u.cols;
  const SvdFactors<T> svd = Decompose(device, a, vectors ? u_cols : 0);
  Report(device, task, svd.infos);
  Rescale(device, svd.s, exponents, -1);
  const Stack<Real<T>> s = task.Output<Real<T>>(vectors ? 1 : 0);
  Copy(device, svd.s.Rows(0, s.rows), s);
  if (!vectors) return;
  Copy(device, svd.u.Cols(0, u_cols), u, {.trans = trans});
  Copy(device, svd.vh.Rows(0, s.rows), task.Output<T>(wide ? 0 : 2), {.trans = trans});
}

template <class R>
LINALGD_HD bool CountsForRank(const Stack<R>& s, int64_t b, int64_t k, double rcond) {
  return s(b, k) > rcond * s(b, 0);
}

// Divides row k of `a` by singular value k, or zeroes it where that counts as zero.
template <class Device, class T>
void DivideBySingularValues(Device& device, Stack<T> a, Stack<Real<T>> s, double rcond) {
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t k, int64_t j) {
    a(b, k, j) = CountsForRank(s, b, k, rcond) ? a(b, k, j) / s(b, k) : T(0);
  });
}

template <class T, class Device>
void Pinv(Device& device, const Task& task) {
  constexpr Transpose kAdjoint = Transpose::kConjugate;
  const Transpose trans = ToTall(task);
  const Stack<T> a = Load<T>(device, task, 0, {.trans = trans});
  const Exponents exponents = Normalize(device, a);
  const SvdFactors<T> svd = Decompose(device, a, a.cols);
  Report(device, task, svd.infos);
  DivideBySingularValues(device, svd.vh, svd.s, task.Rcond<T>());
  const Stack<T> inverse = Stack<T>::ColumnMajor(a.data, a.count, a.cols, a.rows);
  Gemm(device, {.a = svd.vh, .b = svd.u, .trans_a = kAdjoint, .trans_b = kAdjoint}, inverse);
  Rescale(device, inverse, exponents, 1);
  Copy(device, inverse, task.Output<T>(0), {.trans = trans});
}

}  // namespace linalgd::routines
