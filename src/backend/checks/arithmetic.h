// The checks of the operations that let NaN and Inf through.
#pragma once

#include <cstdint>

#include "backend/checks/examiner.h"

namespace linalgd::checks {

template <class E>
LINALGD_HD void CheckMatmul(E& e) {
  const Options& options = e.options();
  const View a = e.Operand(0).Apply(options.trans_a);
  const View b = e.Operand(1).Apply(options.trans_b);
  // The output of a product with a vector is described as a column, even where it is a row.
  View product = e.Output(0).Corner(a.rows, b.cols);
  product.row_step = b.cols;

  Vector expected = e.Times(Number(options.alpha, options.alpha_imag), e.Probe(a, b));
  e.ExcuseUnlessFinite(expected.size.squares);
  const Number beta(options.beta, options.beta_imag);
  if (e.Has(2) && beta != Number(0)) {
    const Vector c = e.Times(-beta, e.Probe(e.Operand(2)));
    e.ExcuseUnlessFinite(c.size.squares);
    expected = e.Minus(expected, c).vector;
  }
  e.Expect(expected, e.Probe(product));
}

template <class E>
LINALGD_HD void CheckAdd(E& e) {
  const View a = e.Operand(0);
  const View b = e.Operand(1);
  const View sum = e.Output(0);
  const Number alpha(e.options().alpha, e.options().alpha_imag);
  e.RequireOfEach(a.rows, [&](int k) {
    const Number given = sum.Flat(k);
    const Number term = Scaled(b(k), alpha);
    if (!IsFinite(a(k) + term)) return !IsFinite(given);
    return Abs1(a(k) + term - given) <= e.exam().tolerance * (Abs1(a(k)) + Abs1(term) + a.tiny());
  });
}

// The sums add up to what all entries do.
template <class E>
LINALGD_HD void CheckSum(E& e) {
  const View a = e.Operand(0);
  const View sums = e.Output(0);
  const int64_t entries = int64_t{a.rows} * a.cols;
  const double scale = e.Total(entries, [&](int64_t k) { return Abs1(a.Flat(k)); }).re;
  const Number all = e.Total(entries, [&](int64_t k) { return a.Flat(k); });
  const Number given = e.Total(a.cols, [&](int j) { return sums.Flat(j); });
  e.ExcuseUnlessFinite(scale);
  e.Require(Abs1(all - given) <= (e.exam().tolerance + e.DriftOf(a)) * (scale + a.tiny()));
}

}  // namespace linalgd::checks
