// The words in which checks are written. A claim such as A V = V W is tested on one random vector,
// the probe, which costs a reading of each matrix where the products would cost their cube:
//
//   e.Expect(e.Probe(a, v), e.Probe(v, w));
//
// The squared norm of E z is on average that of E, so this bounds the Frobenius norm of the error,
// relative to the product of the factors' norms. All threads of a team make the same calls.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/checks/exam.h"
#include "backend/checks/multiply.h"

namespace linalgd::checks {

// Entries in units of 2^size.exponent, with the product of the sizes of the matrices that made it.
// Whatever takes a vector uses it up.
struct Vector {
  int slot;
  int length;
  Size size;
};

// Entry k of the probe: a point on the edge of the square around the unit circle, and 1 at first.
// It is complex for real matrices too, since a sum of such is far less often near 0 than one of
// signs.
LINALGD_HD inline Number ProbeEntry(uint32_t seed, int k) {
  const uint32_t bits = k == 0 ? 0 : Scramble(seed + k);
  const double along = static_cast<int32_t>(bits) * 0x1p-31;
  const double side = (bits & 1) == 0 ? 1 : -1;
  return (bits & 2) == 0 ? Number(side, along) : Number(along, side);
}

// Sets x to a x + b y, syncs, and returns its squared norm.
template <class Team>
LINALGD_HD LINALGD_NOINLINE double Combine(Team team, Number a, Number* x, double b,
                                           const Number* y, int length) {
  double squares = 0;
  LINALGD_UNROLL(1)
  for (int k = team.lane; k < length; k += team.size) {
    const Number entry = (a * x[k]) + (y[k] * b);
    x[k] = entry;
    squares += Square(entry);
  }
  return team.Sum(squares);
}

// The difference of two vectors.
struct Difference {
  Vector vector;
  double squares;
};

template <class Team>
class Examiner {
 public:
  // The probe has `exam.longest` entries, and `room` is for `exam.vectors` such vectors.
  LINALGD_HD Examiner(Team team, const Exam& exam, int64_t b, const Number* probe, Number* room)
      : team_(team), exam_(exam), b_(b), probe_(probe), room_(room) {}

  LINALGD_HD const Exam& exam() const { return exam_; }
  LINALGD_HD const Options& options() const { return exam_.options; }
  LINALGD_HD bool Has(int tensor) const { return exam_.tensors[tensor].dtype != DType::kNone; }
  LINALGD_HD View Operand(int operand) const { return exam_.MatrixOf(operand, b_); }
  LINALGD_HD View Output(int output) const { return exam_.MatrixOf(kFirstOutput + output, b_); }
  LINALGD_HD Verdict verdict() const { return verdict_; }

  // The identity, or the product of the factors, times the probe. The first cannot be changed, and
  // so only serves as a right-hand side.
  LINALGD_HD static Vector Identity(int n) { return {kProbe, n, {static_cast<double>(n)}}; }
  // The probe itself, with the size of no matrix.
  LINALGD_HD static Vector Bare(int n) { return {kProbe, n, {}}; }
  LINALGD_HD Vector Probe(const View& last) { return Times(last, Bare(last.cols)); }
  template <class... Rest>
  LINALGD_HD Vector Probe(const View& first, const Rest&... rest) {
    return Times(first, Probe(rest...));
  }

  LINALGD_HD Vector Times(const View& m, const Vector& x) {
    const Vector product = TimesKept(m, x);
    Drop(x);
    return product;
  }
  // This one does not use x up.
  LINALGD_HD Vector TimesKept(const View& m, const Vector& x) {
    const int slot = TakeSlot();
    const bool is_column =
        m.cols == 1 && m.pattern.below && m.pattern.above && !m.conjugate && !m.unitary;
    const Size size =
        m.is_diagonal() || is_column
            ? MultiplyEntries(team_, m.data, m.dtype, m.row_step,
                              is_column || m.rows < m.cols ? m.rows : m.cols, m.least_norm(),
                              Read(x), is_column ? 0 : 1, Slot(slot), m.rows)
            : Multiply(team_, m, Read(x), Slot(slot));
    return {slot, m.rows, {size.squares * x.size.squares, size.exponent + x.size.exponent}};
  }
  LINALGD_HD Vector Times(Number factor, Vector x) {
    if (factor == Number(1)) return x;
    int exponent = 0;
    std::frexp(LargerPart(factor), &exponent);
    factor = Ldexp(factor, -exponent);
    Combine(team_, factor, EntriesOf(x), 0, EntriesOf(x), x.length);
    x.size = {x.size.squares * Square(factor), x.size.exponent + exponent};
    return x;
  }

  // The vector whose entry k is `entry(entries of x, k)`. It has the length and the size of x.
  template <class Entry>
  LINALGD_HD Vector Mapped(const Vector& x, Entry entry) {
    const int slot = TakeSlot();
    LINALGD_UNROLL(1)
    for (int k = team_.lane; k < x.length; k += team_.size) Slot(slot)[k] = entry(Read(x), k);
    team_.Sync();
    return {slot, x.length, Drop(x)};
  }
  // For a check that changes a vector in a way of its own.
  LINALGD_HD Team team() const { return team_; }
  LINALGD_HD Number* EntriesOf(const Vector& x) const { return Slot(x.slot); }

  // P x, for the row exchanges of an LU factorization.
  LINALGD_HD Vector Exchanged(const View& pivots, const Vector& x) {
    constexpr int kBatch = 8;  // Loads in flight, since none of them is cached.
    Number* entries = EntriesOf(x);
    int invalid = 0;
    LINALGD_UNROLL(1)
    for (int first = 0; team_.lane == 0 && first < pivots.rows; first += kBatch) {
      int batch[kBatch];
      LINALGD_UNROLL(kBatch)
      for (int i = 0; i < kBatch; ++i)
        batch[i] = first + i < pivots.rows ? pivots.Integer(first + i) : 0;
      LINALGD_UNROLL(kBatch)
      for (int i = 0, k = first; i < kBatch; ++i, ++k) {
        if (k >= pivots.rows) break;
        const bool valid = batch[i] > k && batch[i] <= x.length;
        invalid += valid ? 0 : 1;
        if (valid) Swap(entries[k], entries[batch[i] - 1]);
      }
    }
    Require(team_.Sum(invalid) == 0);
    return x;
  }

  // Q x or Q^H x, for the reflectors of a QR factorization.
  LINALGD_HD Vector Reflected(const View& h, const View& tau, bool adjoint, Vector x) {
    Number* entries = EntriesOf(x);
    for (int step = 0; step < tau.rows; ++step) {
      const int k = adjoint ? step : tau.rows - 1 - step;
      const auto v = [&](int i) { return i == 0 ? Number(1) : h(k + i, k); };
      const Number factor = (adjoint ? Conj(tau(k)) : tau(k)) *
                            Total(x.length - k, [&](int i) { return Conj(v(i)) * entries[k + i]; });
      LINALGD_UNROLL(1)
      for (int i = team_.lane; i < x.length - k; i += team_.size) {
        entries[k + i] = MinusProduct(entries[k + i], v(i), factor);
      }
      team_.Sync();
    }
    return x;
  }

  // Its size is the larger of theirs.
  LINALGD_HD Difference Minus(Vector x, const Vector& y) {
    const int exponent = x.size.exponent > y.size.exponent ? x.size.exponent : y.size.exponent;
    const double of_x = PowerOfTwo(x.size.exponent - exponent);
    const double of_y = PowerOfTwo(y.size.exponent - exponent);
    const double squares = Combine(team_, of_x, EntriesOf(x), -of_y, Read(y), x.length);
    x.size = {std::fmax(x.size.squares * of_x * of_x, y.size.squares * of_y * of_y), exponent};
    Drop(y);
    return {x, squares};
  }

  // Returns its size.
  LINALGD_HD Size Drop(const Vector& x) {
    taken_ &= ~(1U << x.slot);
    return x.size;
  }
  LINALGD_HD Size SizeOf(const View& m) { return Drop(Probe(m)); }

  // How far a sum over all entries may drift, relative to that of their moduli.
  LINALGD_HD double DriftOf(const View& m) const {
    return kEpsilon<double> * m.rows * m.cols / team_.size;
  }

  template <class Index, class Term>
  LINALGD_HD Number Total(Index length, Term term) {
    Number sum(0);
    LINALGD_UNROLL(1)
    for (Index k = team_.lane; k < length; k += team_.size) sum = sum + Number(term(k));
    return {team_.Sum(sum.re), team_.Sum(sum.im)};
  }

  LINALGD_HD void Require(bool condition) {
    if (!condition && verdict_ == Verdict::kPassed) verdict_ = Verdict::kMissed;
  }
  template <class Condition>
  LINALGD_HD void RequireOfEach(int length, Condition condition) {
    int missed = 0;
    LINALGD_UNROLL(1)
    for (int k = team_.lane; k < length; k += team_.size) missed += condition(k) ? 0 : 1;
    Require(team_.Sum(missed) == 0);
  }
  // `error` and `scale` are squares. `allowance` adds to the tolerance.
  LINALGD_HD void RequireSmall(double error, double scale, double allowance = 0) {
    Require(std::isfinite(scale) && error <= Square(exam_.tolerance + allowance) * scale);
  }
  LINALGD_HD void Expect(const Vector& x, const Vector& y, double allowance = 0) {
    const Difference difference = Minus(x, y);
    RequireSmall(difference.squares, Drop(difference.vector).squares, allowance);
  }
  LINALGD_HD void ExpectZero(const Vector& x, double allowance) {
    const double squares = Combine(team_, 1, EntriesOf(x), 0, EntriesOf(x), x.length);
    RequireSmall(squares, Drop(x).squares, allowance);
  }
  // Returns q times the probe, which is often wanted too.
  LINALGD_HD Vector ExpectOrthonormalColumns(const View& q) {
    const Vector product = Probe(q.Unitary());
    Expect(TimesKept(q.Unitary().Adjoint(), product), Identity(q.cols));
    return product;
  }
  // For operations that let NaN and Inf through, with what their operands add up to.
  LINALGD_HD void ExcuseUnlessFinite(double of_operands) {
    if (!std::isfinite(of_operands)) verdict_ = Verdict::kUncheckable;
  }

 private:
  static constexpr int kProbe = 3;  // The slot of the probe.

  LINALGD_HD const Number* Read(const Vector& x) const {
    return x.slot == kProbe ? probe_ : Slot(x.slot);
  }
  LINALGD_HD Number* Slot(int slot) const { return room_ + (int64_t{slot} * exam_.longest); }
  LINALGD_HD int TakeSlot() {
    const int slot = (taken_ & 1) == 0 ? 0 : ((taken_ & 2) == 0 ? 1 : 2);
    taken_ |= 1U << slot;
    return slot;
  }

  Team team_;
  const Exam& exam_;
  int64_t b_;
  const Number* probe_;
  Number* room_;
  unsigned taken_ = 0;
  Verdict verdict_ = Verdict::kPassed;
};

}  // namespace linalgd::checks
