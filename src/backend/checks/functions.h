// The checks of the functions of a matrix. To form the function times a vector anew would cost as
// much as the routine, so they hold an answer to what every function of A obeys.
#pragma once

#include <cmath>

#include "backend/checks/examiner.h"

namespace linalgd::checks {

// All numbers commute, so one is compared with its function. `spread` is how many times the
// rounding unit that may be off by, beside its own modulus.
template <class E>
LINALGD_HD void ExpectNumber(E& e, Number expected, double spread) {
  const View x = e.Output(0);
  e.Require(Abs(x(0) - expected) <= e.exam().tolerance * (spread * Abs(expected) + x.tiny()));
}

template <class E>
LINALGD_HD void CheckExpm(E& e) {
  const View a = e.Operand(0);
  const View x = e.Output(0);
  e.Expect(e.Probe(a, x), e.Probe(x, a));
  if (a.rows != 1) return;
  const Number z = a(0);
  ExpectNumber(e, Number(std::cos(z.im), std::sin(z.im)) * std::exp(z.re), 1 + Abs(z));
}

// Serves `powh` and `logh`.
template <class E>
LINALGD_HD void CheckHermitianFunction(E& e) {
  const View a = e.Operand(0).Only(Pattern::Hermitian(e.options().is_upper()));
  const View x = e.Output(0);
  e.Expect(e.Probe(a, x), e.Probe(x, a));
  e.Expect(e.Probe(x), e.Probe(x.Adjoint()));
  if (a.rows != 1) return;
  const double w = a(0).re;
  if (e.exam().op == Op::kLogh) return ExpectNumber(e, std::log(w), 1);
  const bool counts = w > e.exam().rcond * w;
  const double p = e.options().p.value_or(1);
  ExpectNumber(e, counts ? std::pow(w, p) : 0, 1 + (counts ? std::abs(p * std::log(w)) : 0));
}

template <class E>
LINALGD_HD void CheckPolar(E& e) {
  const View a = e.Operand(0);
  const View u = e.Output(0).Unitary();
  const View p = e.Output(1);
  // Two errors of the SVD add up here: its residual, and how far V is from orthonormal.
  e.Expect(e.Probe(a), e.Probe(u, p), e.exam().tolerance);
  e.Drop(e.ExpectOrthonormalColumns(a.rows < a.cols ? u.Adjoint() : u));
  e.Expect(e.Probe(p), e.Probe(p.Adjoint()));
  e.RequireOfEach(p.rows, [&](int k) { return p(k, k).re >= 0; });
}

}  // namespace linalgd::checks
