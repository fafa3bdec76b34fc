// The checks of the eigenproblems, the SVD and the pseudoinverse. Values without their vectors can
// only be held to what they must add up to.
#pragma once

#include <cmath>

#include "backend/checks/orthogonal.h"

namespace linalgd::checks {

// How far the norm of `values` is above `size`, as a share of that.
template <class E>
LINALGD_HD double ExcessOfNorm(E& e, const View& values, Size size) {
  const Size own = e.SizeOf(values);
  if (size.squares == 0) return 0;
  return ((Ldexp(own.squares, 2 * (own.exponent - size.exponent)) / size.squares) - 1) / 2;
}

template <class E>
LINALGD_HD void ExpectPartOfNorm(E& e, const View& values, Size size) {
  e.Require(ExcessOfNorm(e, values, size) <= e.exam().tolerance + e.DriftOf(e.Operand(0)));
}

template <class E>
LINALGD_HD void ExpectTrace(E& e, const View& a, Size size, const View& w) {
  const double scale = PowerOfTwo(-size.exponent);
  const Number error = e.Total(a.rows, [&](int k) {
    return ((a.pattern.hermitian ? Number(a(k, k).re) : a(k, k)) * scale) - (w(k) * scale);
  });
  e.RequireSmall(Square(error), a.rows * size.squares);
}

// Serves `eigh` and `eigvalsh`, and a subset of either.
template <class E>
LINALGD_HD void CheckEigh(E& e) {
  const Pattern pattern = Pattern::Hermitian(e.options().is_upper());
  const View a = e.Operand(0).Only(pattern);
  const View w = e.Output(0);
  const View diagonal = w.Diagonal(w.rows, w.rows);
  e.RequireOfEach(w.rows - 1, [&](int k) { return w.RealAt(k) <= w.RealAt(k + 1); });
  if (!e.Has(kFirstOutput + 1)) {
    if (e.Has(1)) return e.Require(std::isfinite(e.SizeOf(diagonal).squares));
    const Size size = e.SizeOf(a);
    if (w.rows < a.rows) return ExpectPartOfNorm(e, diagonal, size);
    ExpectTrace(e, a, size, w);
    e.RequireSmall(Square(ExcessOfNorm(e, diagonal, size)), 1, e.DriftOf(a));
  } else if (e.Has(1)) {
    const View b = e.Operand(1).Only(pattern);
    const View v = e.Output(1);
    // Each pair's error grows with the largest eigenvalue and the longest vector, which a subset
    // may lack. So that is held to half the digits.
    const double allowance = w.rows < a.rows ? std::sqrt(e.exam().tolerance) : 0;
    e.Expect(e.Probe(a, v), e.Probe(b, v, diagonal), allowance);
    e.Expect(e.Probe(v.Adjoint(), b, v), e.Identity(w.rows));
  } else {
    const View v = e.Output(1).Unitary();
    const Vector product = e.Times(a, e.ExpectOrthonormalColumns(v));
    e.Expect(product, e.Probe(v, diagonal));
  }
}

// In the directions that are kept, V^H B V = I and V^H A V = W.
template <class E>
LINALGD_HD void CheckTruncatedEigh(E& e) {
  const Pattern pattern = Pattern::Hermitian(e.options().is_upper());
  const View w = e.Output(0);
  const View v = e.Output(1);
  const int rank = e.Output(2).Integer();
  e.Require(rank >= 0 && rank <= w.rows);
  e.RequireOfEach(w.rows, [&](int k) {
    if (k >= rank) return w.RealAt(k) > w.huge();
    return k == 0 || w.RealAt(k - 1) <= w.RealAt(k);
  });
  for (const int operand : {0, 1}) {
    const Vector product = e.Probe(v.Adjoint(), e.Operand(operand).Only(pattern), v);
    Vector expected = e.Mapped(e.Bare(w.rows), [&](const Number* z, int k) {
      return k < rank ? z[k] * Ldexp(operand == 0 ? w.RealAt(k) : 1.0, -product.size.exponent)
                      : Number(0);
    });
    expected.size = product.size;
    e.Expect(product, expected);
  }
}

// Serves `eig` and `eigvals`.
template <class E>
LINALGD_HD void CheckEig(E& e) {
  const View a = e.Operand(0);
  const View diagonal = e.Output(0).Diagonal(a.rows, a.rows);
  const Size size = e.SizeOf(a);
  ExpectTrace(e, a, size, e.Output(0));
  // Schur's inequality.
  ExpectPartOfNorm(e, diagonal, size);
  if (e.exam().op == Op::kEigvals) return;
  const View v = e.Output(1);
  e.RequireSmall(Square(ExcessOfNorm(e, v, {static_cast<double>(a.rows)})), 1, e.DriftOf(v));
  e.Expect(e.Probe(a, v.Unitary()), e.Probe(v.Unitary(), diagonal));
}

template <class E>
LINALGD_HD void ExpectDescending(E& e, const View& s) {
  e.RequireOfEach(s.rows,
                  [&](int k) { return s.RealAt(k) >= (k + 1 < s.rows ? s.RealAt(k + 1) : 0); });
}

// Serves `svd` and `svdvals`.
template <class E>
LINALGD_HD void CheckSvd(E& e) {
  const bool vectors = e.exam().op == Op::kSvd;
  const View a = e.Operand(0);
  const View s = e.Output(vectors ? 1 : 0);
  ExpectDescending(e, s);
  if (!vectors) {
    e.RequireSmall(Square(ExcessOfNorm(e, s.Diagonal(a.rows, a.cols), e.SizeOf(a))), 1,
                   e.DriftOf(a));
    return;
  }
  const View u = e.Output(0).Unitary();
  const View vh = e.Output(2).Unitary();
  // A V = U S. It says all only where V is square, so a wide matrix is taken as its adjoint.
  const bool wide = a.rows < a.cols;
  const View left = wide ? vh.Adjoint() : u;
  const View right = wide ? u : vh.Adjoint();
  const Vector product = e.Times(wide ? a.Adjoint() : a, e.ExpectOrthonormalColumns(right));
  e.Expect(product, e.Probe(left, s.Diagonal(left.cols, right.cols)));
  e.Drop(e.ExpectOrthonormalColumns(left));
}

// The largest few of `svd` or `svdvals`.
template <class E>
LINALGD_HD void CheckLargestSvd(E& e) {
  const bool vectors = e.Has(kFirstOutput + 1);
  const View a = e.Operand(0);
  const View s = e.Output(vectors ? 1 : 0);
  const View diagonal = s.Diagonal(s.rows, s.rows);
  ExpectDescending(e, s);
  ExpectPartOfNorm(e, diagonal, e.SizeOf(a));
  if (!vectors) return;
  const View u = e.Output(0).Unitary();
  const View v = e.Output(2).Unitary().Adjoint();
  const Vector forth = e.Times(a, e.ExpectOrthonormalColumns(v));
  e.Expect(forth, e.Probe(u, diagonal));
  const Vector back = e.Times(a.Adjoint(), e.ExpectOrthonormalColumns(u));
  e.Expect(back, e.Probe(v, diagonal));
}

// Penrose's four conditions.
template <class E>
LINALGD_HD void CheckPinv(E& e) {
  const View a = e.Operand(0);
  const View x = e.Output(0);
  e.Expect(e.Probe(a, x, a), e.Probe(a), TruncationAllowance(e.exam()));
  e.Expect(e.Probe(x, a, x), e.Probe(x));
  e.Expect(e.Probe(a, x), e.Probe(x.Adjoint(), a.Adjoint()));
  e.Expect(e.Probe(x, a), e.Probe(a.Adjoint(), x.Adjoint()));
}

}  // namespace linalgd::checks
