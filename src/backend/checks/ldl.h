// The checks of Bunch and Kaufman's factors, which they multiply out as LAPACK defines them: L is
// P(1) L(1) P(2) L(2) ..., where each L(k) has the multipliers of one block.
#pragma once

#include <cmath>

#include "backend/checks/examiner.h"

namespace linalgd::checks {

// All threads make the same calls, whatever the pivots are.
template <class E>
class LdlProduct {
 public:
  LINALGD_HD LdlProduct(E& e, const View& ld, const View& pivots)
      : e_(e), ld_(ld), pivots_(pivots), n_(ld.rows) {}

  // L D L^H x. The size is that of the blocks' terms, which counts what the factors have grown by.
  LINALGD_HD Vector Times(Vector x) {
    x_ = e_.EntriesOf(x);
    const int exponent = ExponentOfD();
    double norm = n_ * Ldexp(ld_.least_norm(), -exponent);
    for (int k = 0, place = kSingle; k < n_; ++k) {
      place = place == kFirst ? kSecond : (IsInPair(k) && k + 1 < n_ ? kFirst : kSingle);
      norm += Descend(k, place, exponent);
    }
    for (int k = n_ - 1, place = kSingle; k >= 0; --k) {
      place = place == kSecond ? kFirst : (IsInPair(k) && k > 0 ? kSecond : kSingle);
      Ascend(k, place);
    }
    x.size = {x.size.squares * norm * norm, x.size.exponent + exponent};
    return x;
  }

 private:
  // The place of a column in its block.
  static constexpr int kSingle = 0;
  static constexpr int kFirst = 1;
  static constexpr int kSecond = 2;

  LINALGD_HD bool IsInPair(int k) const { return pivots_.Integer(k) < 0; }
  LINALGD_HD Number Mirrored(Number entry) const {
    return e_.options().symmetric ? entry : Conj(entry);
  }
  LINALGD_HD Number Diagonal(int k) const {
    return e_.options().symmetric ? ld_(k, k) : Number(ld_(k, k).re);
  }

  LINALGD_HD int ExponentOfD() const {
    double largest = ld_.tiny();
    for (int k = 0; k < n_; ++k) {
      const bool is_pair = IsInPair(k) && k + 1 < n_;
      largest = std::fmax(largest, LargerPart(Diagonal(k)));
      if (!is_pair) continue;
      largest =
          std::fmax(largest, std::fmax(LargerPart(ld_(k + 1, k)), LargerPart(Diagonal(k + 1))));
      ++k;
    }
    int exponent = 0;
    std::frexp(largest, &exponent);
    return exponent;
  }

  // The exchange of the block that starts at k.
  LINALGD_HD void Exchange(int k, int place) {
    const int own = place == kFirst ? k + 1 : k;
    const int pivot = pivots_.Integer(own);
    const int64_t partner = (place == kSingle ? int64_t{pivot} : -int64_t{pivot}) - 1;
    const bool valid =
        place == kSecond || (partner >= own && partner < n_ && pivot == pivots_.Integer(k));
    e_.Require(valid);
    if (e_.team().lane == 0 && place != kSecond && valid) Swap(x_[own], x_[partner]);
    e_.team().Sync();
  }

  // One column's part of D L^H x. Returns a bound on its part of the norm.
  LINALGD_HD double Descend(int k, int place, int exponent) {
    Exchange(k, place);
    const int first = k + (place == kFirst ? 2 : 1);
    const Number sum =
        e_.Total(n_ - first, [&](int i) { return Mirrored(ld_(first + i, k)) * x_[first + i]; });
    const double squares =
        e_.Total(n_ - first, [&](int i) { return Square(ld_(first + i, k)); }).re;
    const Number diagonal = Ldexp(Diagonal(k), -exponent);
    const int top = place == kSecond ? k - 1 : k;
    const Number below = place == kSingle ? Number(0) : Ldexp(ld_(top + 1, top), -exponent);
    if (e_.team().lane == 0) {
      const Number own = x_[k] + sum;
      x_[k] = place == kFirst ? own : (diagonal * own) + (below * x_[top]);
      if (place == kSecond)
        x_[top] = (Ldexp(Diagonal(top), -exponent) * x_[top]) + (Mirrored(below) * own);
    }
    e_.team().Sync();
    return (Abs(diagonal) + Abs(below)) * (1 + squares);
  }

  // One column's part of L x.
  LINALGD_HD void Ascend(int k, int place) {
    LINALGD_UNROLL(1)
    for (int i = k + (place == kFirst ? 2 : 1) + e_.team().lane; i < n_; i += e_.team().size)
      x_[i] = x_[i] + (ld_(i, k) * x_[k]);
    e_.team().Sync();
    Exchange(k, place);
  }

  E& e_;
  View ld_;
  View pivots_;
  int n_;
  Number* x_ = nullptr;
};

template <class E>
LINALGD_HD void CheckLdlFactor(E& e) {
  const View a = e.Operand(0);
  const View ld = e.Output(0);
  e.ExpectZero(e.Probe(ld.Only(Pattern::Triangle(true, Pattern::kZeros))), 0);
  const bool symmetric = e.options().symmetric;
  Vector given = e.Probe(a.Only(symmetric ? Pattern::Triangle(false) : Pattern::Hermitian(false)));
  if (symmetric) {
    const View above = a.Only(Pattern::Triangle(false, Pattern::kZeros)).Apply(Transpose::kYes);
    given = e.Minus(given, e.Times(Number(-1), e.Probe(above))).vector;
  }
  const Vector probe = e.Mapped(e.Bare(a.rows), [](const Number* z, int k) { return z[k]; });
  e.Expect(given, LdlProduct<E>(e, ld, e.Output(1)).Times(probe));
}

template <class E>
LINALGD_HD void CheckLdlSolve(E& e) {
  const Vector product = LdlProduct<E>(e, e.Operand(0), e.Operand(1)).Times(e.Probe(e.Output(0)));
  e.Expect(product, e.Probe(e.Operand(2)));
}

}  // namespace linalgd::checks
