// The checks of QR and least squares.
#pragma once

#include <cmath>

#include "backend/checks/examiner.h"

namespace linalgd::checks {

// Singular values that count as zero leave an error of up to `rcond`, which a probe may magnify.
LINALGD_HD inline double TruncationAllowance(const Exam& exam) { return 8 * exam.rcond; }

template <class E>
LINALGD_HD void CheckQr(E& e) {
  const View a = e.Operand(0);
  if (e.options().mode == QrMode::kR) {
    const View r = e.Output(0);
    e.Expect(e.Probe(a.Adjoint(), a), e.Probe(r.Only(Pattern::Triangle(true)).Adjoint(), r));
    return;
  }
  const View q = e.Output(0);
  e.Expect(e.Probe(a), e.Probe(q.Unitary(), e.Output(1)));
  e.Drop(e.ExpectOrthonormalColumns(q));
}

// A = Q R P^T, and the diagonal of R descends.
template <class E>
LINALGD_HD void CheckPivotedQr(E& e) {
  const bool with_q = e.options().mode != QrMode::kR;
  const View a = e.Operand(0);
  const View r = e.Output(with_q ? 1 : 0);
  const View order = e.Output(with_q ? 2 : 1);
  const auto is_column = [&](int j) { return j >= 0 && j < a.cols; };
  const auto permuted = [&](const Number* x, int k) {
    const int j = order.Integer(k);
    return x[is_column(j) ? j : k];
  };
  e.RequireOfEach(a.cols, [&](int k) { return is_column(order.Integer(k)); });
  e.RequireOfEach((a.rows < a.cols ? a.rows : a.cols) - 1, [&](int k) {
    return Abs(r(k + 1, k + 1)) <= Abs(r(k, k)) + (e.exam().tolerance * (Abs(r(0, 0)) + r.tiny()));
  });
  const Vector product = e.Times(r, e.Mapped(e.Bare(a.cols), permuted));
  if (!with_q) {
    const Vector gram = e.Times(r.Only(Pattern::Triangle(true)).Adjoint(), product);
    return e.Expect(gram, e.Mapped(e.Probe(a.Adjoint(), a), permuted));
  }
  const Vector whole = e.Times(e.Output(0).Unitary(), product);
  e.Expect(whole, e.Probe(a));
  e.Drop(e.ExpectOrthonormalColumns(e.Output(0)));
}

template <class E>
LINALGD_HD void CheckGeqrf(E& e) {
  const View h = e.Output(0);
  e.Expect(e.Probe(e.Operand(0)),
           e.Reflected(h, e.Output(1), false, e.Probe(h.Only(Pattern::Triangle(true)))));
}

template <class E>
LINALGD_HD void CheckOrgqr(E& e) {
  const View q = e.Output(0);
  const View identity = q.Only({false, false, Pattern::kOnes});
  e.Expect(e.Probe(q), e.Reflected(e.Operand(0), e.Operand(1), false, e.Probe(identity)));
}

template <class E>
LINALGD_HD void CheckOrmqr(E& e) {
  // c Q is (Q^H c^H)^H.
  const Options& options = e.options();
  const Transpose flip = options.right ? Transpose::kConjugate : Transpose::kNo;
  e.Expect(e.Probe(e.Output(0).Apply(flip)),
           e.Reflected(e.Operand(0), e.Operand(1), options.adjoint != options.right,
                       e.Probe(e.Operand(2).Apply(flip))));
}

template <class E>
LINALGD_HD Difference Residual(E& e, const View& a, const View& x, const View& b) {
  const Vector product = e.Probe(a, x);
  return e.Minus(product, e.Probe(b));
}

// `given` is a squared norm in the precision of `like`, which may have overflowed or underflowed.
template <class E>
LINALGD_HD void ExpectResidual(E& e, const Difference& residual, double given, const View& like) {
  const Size size = residual.vector.size;
  const double least = like.single() ? 0x1p-63 : 0x1p-511;
  const double largest = like.single() ? 0x1p64 : 0x1p512;
  const auto in_range = [&](double norm) { return std::fmin(std::fmax(norm, least), largest); };
  const auto shifted = [](double x, int exponent) {
    return exponent == 0 ? x : Ldexp(x, exponent);
  };
  const double error =
      in_range(std::sqrt(given)) - in_range(shifted(std::sqrt(residual.squares), size.exponent));
  e.RequireSmall(Square(shifted(error, -size.exponent)), size.squares);
}

// The residual is orthogonal to the columns of A, and has the norms that are claimed.
template <class E>
LINALGD_HD void CheckLstsq(E& e) {
  // Each column's norm costs a reading of A.
  constexpr int kMostColumns = 16;
  const View a = e.Operand(0);
  const View b = e.Operand(1);
  const View x = e.Output(0);
  const View residuals = e.Output(1);
  const int rank = e.Output(2).Integer();
  const int full = a.rows < a.cols ? a.rows : a.cols;
  e.Require(rank >= 0 && rank <= full);
  e.RequireOfEach(b.cols, [&](int j) { return residuals.RealAt(j) >= 0; });

  const Difference residual = Residual(e, a, x, b);
  e.ExpectZero(e.Times(a.Adjoint(), residual.vector),
               rank < full ? TruncationAllowance(e.exam()) : 0);
  // The probe of a single column is 1.
  if (b.cols == 1) return ExpectResidual(e, residual, residuals.RealAt(0), a);
  const int stride = (b.cols + kMostColumns - 1) / kMostColumns;
  for (int j = stride > 1 ? e.exam().seed % stride : 0; j < b.cols; j += stride) {
    const Difference column = Residual(e, a, x.Column(j), b.Column(j));
    ExpectResidual(e, column, residuals.RealAt(j), a);
    e.Drop(column.vector);
  }
}

}  // namespace linalgd::checks
