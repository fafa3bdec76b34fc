// The checks of the LU, Cholesky and triangular families.
#pragma once

#include <cmath>

#include "backend/checks/examiner.h"

namespace linalgd::checks {

LINALGD_HD inline View LowerOfLu(const View& lu) {
  return lu.Corner(lu.rows, lu.rows < lu.cols ? lu.rows : lu.cols)
      .Only(Pattern::Triangle(false, Pattern::kOnes));
}

LINALGD_HD inline View UpperOfLu(const View& lu) {
  return lu.Corner(lu.rows < lu.cols ? lu.rows : lu.cols, lu.cols).Only(Pattern::Triangle(true));
}

// L, from a Cholesky factor that is L or its adjoint.
LINALGD_HD inline View LowerOfCholesky(const View& factor, bool upper) {
  return upper ? factor.Adjoint() : factor;
}

// Serves `solve` and `solve_triangular`.
template <class E>
LINALGD_HD void CheckSolve(E& e) {
  const Options& options = e.options();
  View a = e.Operand(0);
  if (e.exam().op == Op::kSolveTriangular) {
    const auto diagonal = options.unit_diagonal ? Pattern::kOnes : Pattern::kStored;
    a = a.Only(Pattern::Triangle(options.is_upper(), diagonal)).Apply(options.trans);
  }
  const Vector product = e.Probe(a, e.Output(0));
  e.Expect(product, e.Probe(e.Operand(1)));
}

template <class E>
LINALGD_HD void CheckInv(E& e) {
  const View a = e.Operand(0);
  e.Expect(e.Probe(e.Output(0), a), e.Identity(a.rows));
}

// Of an estimate, only the range can be checked.
template <class E>
LINALGD_HD void CheckCondition(E& e) {
  e.Has(1) ? CheckSolve(e) : CheckInv(e);
  e.Require(e.Output(1).RealAt(0) >= 0 && e.Output(1).RealAt(0) <= 1);
}

// Without the factors, all that can be checked is Hadamard's bound, and the modulus of the sign.
template <class E>
LINALGD_HD void CheckDet(E& e) {
  const View a = e.Operand(0);
  const Size size = e.SizeOf(a);
  const double n = a.rows;
  const double tolerance = e.exam().tolerance + e.DriftOf(a);
  const double bound =
      n == 0 ? 0 : n * ((std::log(size.squares / n) / 2) + (size.exponent * std::log(2.0)));
  const Number first = e.Output(0)(0);
  const double modulus = Abs(first);
  double logarithm = modulus < a.tiny() ? bound : std::log(std::fmin(modulus, a.huge()));
  if (e.exam().op == Op::kSlogdet) {
    logarithm = e.Output(1).RealAt(0);
    e.Require(modulus == 0 ? logarithm < -a.huge() : std::abs(modulus - 1) <= tolerance);
  }
  e.Require(first == first && logarithm <= bound + (tolerance * (1 + n + std::abs(bound))));
}

template <class E>
LINALGD_HD void CheckLuFactor(E& e) {
  const View lu = e.Output(0);
  const Vector a = e.Exchanged(e.Output(1), e.Probe(e.Operand(0)));
  Vector product = e.Probe(LowerOfLu(lu), UpperOfLu(lu));
  // Large factors excuse a large error only where the caller has asked for no pivoting.
  if (!e.options().no_pivot) product.size.squares = 0;
  e.Expect(a, product);
}

template <class E>
LINALGD_HD void CheckLuSolve(E& e) {
  const Transpose trans = e.options().trans;
  const bool plain = trans == Transpose::kNo;
  const View l = LowerOfLu(e.Operand(0)).Apply(trans);
  const View u = UpperOfLu(e.Operand(0)).Apply(trans);
  const Vector x = e.Probe(e.Output(0));
  const Vector product =
      e.Times(plain ? l : u, e.Times(plain ? u : l, plain ? x : e.Exchanged(e.Operand(1), x)));
  const Vector b = e.Probe(e.Operand(2));
  e.Expect(product, plain ? e.Exchanged(e.Operand(1), b) : b);
}

template <class E>
LINALGD_HD void CheckCholesky(E& e) {
  const bool upper = e.options().is_upper();
  // It is read whole once, since its other triangle must be zero.
  const View l = LowerOfCholesky(e.Output(0), upper);
  Vector a = e.Probe(e.Operand(0).Only(Pattern::Hermitian(upper)));
  if (e.exam().op == Op::kCholeskyWithJitter) {
    const double added = Ldexp(e.Output(1).RealAt(0), -a.size.exponent);
    a = e.Mapped(
        a, [&](const Number* x, int k) { return x[k] + (ProbeEntry(e.exam().seed, k) * added); });
    a.size.squares += a.length * added * added;
  }
  e.Expect(a, e.Probe(l, l.Only(Pattern::Triangle(false)).Adjoint()));
}

// Serves `cholesky_solve` and `cholesky_inverse`.
template <class E>
LINALGD_HD void CheckCholeskySolve(E& e) {
  const View l =
      LowerOfCholesky(e.Operand(0), e.options().is_upper()).Only(Pattern::Triangle(false));
  const Vector product = e.Probe(l, l.Adjoint(), e.Output(0));
  e.Expect(product, e.Has(1) ? e.Probe(e.Operand(1)) : e.Identity(l.rows));
}

}  // namespace linalgd::checks
