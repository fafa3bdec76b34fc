// What each reduction does with its terms. A reducer has:
//
//   State Start()
//   Add(state, run, count, place)  the runs of one state come in the order of their places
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
  template <class T, int kCount>
  LINALGD_HD void Add(State& state, const Neighbours<T, kCount>& run, int count,
                      int64_t /*place*/) const {
    if (multiplies) {
      ForEachOfRun<kCount>(
          count, [&](int k) { state = WrappingProduct(state, Convert<State>(run.at[k])); });
    } else {
      ForEachOfRun<kCount>(count,
                           [&](int k) { state = WrappingSum(state, Convert<State>(run.at[k])); });
    }
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    if constexpr (!std::is_integral_v<State>) state = state / divisor;
    result.Set(k, state);
  }
};

// The first of the largest or smallest terms, where NaN beats every number. The smallest is the
// largest of the terms turned around, so a state holds them so.
template <class T>
struct Extreme {
  struct State {
    T value;
    int64_t place;  // Negative before the first term.
  };

  bool largest;
  bool gives_place;

  LINALGD_HD T Turned(T x) const {
    if constexpr (std::is_integral_v<T>) {
      return x ^ (largest ? 0 : -1);
    } else {
      return x * (largest ? T(1) : T(-1));
    }
  }
  LINALGD_HD static bool Beats(T a, T b) { return !(a <= b) & !IsNan(b); }

  // Only bools can have no terms: then none is true, and all are.
  LINALGD_HD State Start() const { return {Turned(largest ? 0 : 1), -1}; }
  template <int kCount>
  LINALGD_HD void Add(State& state, const Neighbours<T, kCount>& run, int count,
                      int64_t place) const {
    T best = Turned(run.at[0]);
    int winner = 0;
    ForEachOfRun<kCount>(count, [&](int k) {
      const T term = Turned(run.at[k]);
      const bool wins = k > 0 && Beats(term, best);
      best = wins ? term : best;
      winner = wins ? k : winner;
    });
    const bool wins = (state.place < 0) | Beats(best, state.value);
    state = {wins ? best : state.value, wins ? place + winner : state.place};
  }
  LINALGD_HD State operator()(State a, State b) const {
    const State earlier = a.place < b.place ? a : b;
    const State later = a.place < b.place ? b : a;
    return earlier.place < 0 || Beats(later.value, earlier.value) ? later : earlier;
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    gives_place ? result.Set(k, state.place) : result.Set(k, Turned(state.value));
  }
};

// In one pass. Deviations are taken from a state's first term, which lies among the data, so that
// a large mean cancels nothing. Joining moves that origin to the mean.
struct Variance {
  struct State {
    double count;
    double origin;
    double sum;
    double squares;
  };

  // The squares about a far first term may be 256 times those about the mean, and must not overflow
  // sooner.
  static constexpr double kScale = 0x1p-5;

  double divisor;

  LINALGD_HD static State Start() { return {}; }
  template <class T, int kCount>
  LINALGD_HD static void Add(State& state, const Neighbours<T, kCount>& run, int count,
                             int64_t /*place*/) {
    state.origin = state.count == 0 ? run.at[0] * kScale : state.origin;
    state.count += count;
    ForEachOfRun<kCount>(count, [&](int k) {
      const double gap = (run.at[k] * kScale) - state.origin;
      state.sum += gap;
      state.squares += gap * gap;
    });
  }
  LINALGD_HD State operator()(State a, State b) const {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const auto moved = [](State state, double origin) -> State {
      const double gap = state.origin - origin;
      const double sum = state.sum + (state.count * gap);
      return {state.count, origin, sum, state.squares + (gap * (state.sum + sum))};
    };
    const double count = a.count + b.count;
    const double mean = a.origin + ((a.sum + moved(b, a.origin).sum) / count);
    a = moved(a, mean);
    b = moved(b, mean);
    return {count, mean, a.sum + b.sum, a.squares + b.squares};
  }
  LINALGD_HD void Finish(State state, Elements result, int64_t k) const {
    const double deviation = state.squares - (state.sum * (state.sum / state.count));
    result.Set(k, Larger(deviation, 0.0) / divisor / (kScale * kScale));
  }
};

}  // namespace linalgd::arrays
