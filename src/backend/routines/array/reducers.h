// What each reduction does with its terms. A reducer has:
//
//   State Start()
//   Add(state, term, place)      the terms of one state come in the order of their places
//   State operator()(a, b)       joins two states, in either order
//   Finish(state, result, k)     writes element k of the result
#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/routines/array/elements.h"
#include "backend/routines/array/plain_functions.h"

namespace linalgd::arrays {

template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, int64_t, Wide<T>>;

// A sum, a mean or a product.
template <class State>
struct Total {
  bool multiplies;
  double divisor = 1;

  LINALGD_HD State Start() const { return State(multiplies ? 1 : 0); }
  LINALGD_HD State operator()(State a, State b) const {
    return multiplies ? WrappingProduct(a, b) : WrappingSum(a, b);
  }
  template <class T>
  LINALGD_HD void Add(State& state, T term, int64_t /*place*/) const {
    state = (*this)(state, Convert<State>(term));
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    if constexpr (!std::is_integral_v<State>) state = state / divisor;
    result.Set(k, state);
  }
};

// The first of the largest or smallest terms, where NaN beats every number.
template <class T>
struct Extreme {
  struct State {
    T value;
    int64_t place;  // Negative before the first term.
  };

  bool largest;
  bool gives_place;

  // Only bools can have no terms: then none is true, and all are.
  LINALGD_HD State Start() const { return {T(largest ? 0 : 1), -1}; }
  LINALGD_HD bool Beats(T a, T b) const { return !IsNan(b) && !(largest ? a <= b : a >= b); }
  LINALGD_HD void Add(State& state, T term, int64_t place) const {
    if (state.place < 0 || Beats(term, state.value)) state = {term, place};
  }
  LINALGD_HD State operator()(State a, State b) const {
    const State earlier = a.place < b.place ? a : b;
    const State later = a.place < b.place ? b : a;
    return earlier.place < 0 || Beats(later.value, earlier.value) ? later : earlier;
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    gives_place ? result.Set(k, state.place) : result.Set(k, state.value);
  }
};

// In one pass. Deviations are taken from a state's first term, which lies among the data, so that
// a large mean cancels nothing. Joining moves that origin to the mean (Chan, Golub and LeVeque).
struct Variance {
  struct State {
    double count;
    double origin;
    double sum;
    double squares;

    LINALGD_HD double shift() const { return sum / count; }
    LINALGD_HD double deviation() const { return squares - (sum * shift()); }
  };

  // The squares about a far first term may be 256 times those about the mean, and must not overflow
  // sooner.
  static constexpr double kScale = 0x1p-5;

  double divisor;

  LINALGD_HD static State Start() { return {}; }
  LINALGD_HD static void Add(State& state, double term, int64_t /*place*/) {
    term *= kScale;
    if (state.count == 0) state.origin = term;
    const double gap = term - state.origin;
    state = {state.count + 1, state.origin, state.sum + gap, state.squares + (gap * gap)};
  }
  LINALGD_HD State operator()(State a, State b) const {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const double count = a.count + b.count;
    const double gap = (b.origin - a.origin) + (b.shift() - a.shift());
    const double shift = a.shift() + (gap * (b.count / count));
    const double origin = a.origin + shift;
    // What the new origin loses to rounding stays in the sum.
    const double rest = shift - (origin - a.origin);
    const double deviation =
        a.deviation() + b.deviation() + (gap * gap * (a.count * b.count / count));
    return {count, origin, rest * count, deviation + (rest * rest * count)};
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    result.Set(k, Larger(state.deviation(), 0.0) / divisor / (kScale * kScale));
  }
};

}  // namespace linalgd::arrays
