// Reductions. An item is one element of the result, and its terms are shared among `parts` threads,
// which take its runs in turn. The order of the sums depends on the shapes alone.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/routines/array/array_task.h"
#include "backend/routines/array/reducers.h"

namespace linalgd::arrays {

// A thread has this many loads under way at once.
inline constexpr int kLoadsAtOnce = 4;

struct Sharing {
  int64_t items;
  int64_t parts;  // A power of two.
  // Neighbouring threads have the same item. Otherwise they have the same part of their items.
  bool side_by_side;
  int lanes;  // So many of them join their states at once.

  template <class Device>
  static Sharing For(int64_t items, int64_t loads, bool side_by_side) {
    const int64_t wanted = std::max(Device::kThreads / items, side_by_side ? Device::kLanes : 1);
    const auto parts = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(loads / kLoadsAtOnce, 1, wanted)));
    return {items, parts, side_by_side,
            static_cast<int>(side_by_side ? std::min(parts, Device::kLanes) : 1)};
  }

  // The states that each item has after a pass.
  LINALGD_HD int64_t states() const { return parts / lanes; }
  LINALGD_HD int64_t ItemOf(uint64_t thread) const {
    return side_by_side ? thread / parts : thread % items;
  }
  LINALGD_HD int64_t PartOf(uint64_t thread) const {
    return side_by_side ? thread & (parts - 1) : thread / items;
  }
};

// One thread's state of the operand's terms.
template <class T, class Reducer, int kCount>
struct ReduceTerms {
  Reducer reducer;
  Elements operand;
  Walk<1> items;
  Runs<1, kCount> terms;
  int64_t run_count;
  // So many runs are whole, of the type T, and evenly spaced. They are loaded several at once.
  int64_t even_runs;

  LINALGD_HD auto operator()(int64_t item, int64_t part, int64_t parts) const {
    // Two levels, so that the rounding error of a long sum grows slowly.
    constexpr int64_t kRunsInALevel = 256 / kCount;
    static_assert(kRunsInALevel % kLoadsAtOnce == 0);
    const int64_t origin = items[item][0];
    auto total = reducer.Start();
    for (int64_t next = part; next < run_count;) {
      auto state = reducer.Start();
      const int64_t end = std::min(run_count, next + (parts * kRunsInALevel));
      const int64_t even_end = std::min(end, even_runs - ((kLoadsAtOnce - 1) * parts));
      for (; next < even_end; next += parts * kLoadsAtOnce) {
        AddEvenRuns(state, operand.As<T>() + origin, next * kCount, parts * kCount);
      }
      LINALGD_UNROLL(1)
      for (; next < end; next += parts) {
        const auto run = terms[next];
        reducer.Add(state,
                    operand.Load<T, kCount>(origin + run.places[0], terms.step(0), run.count),
                    run.count, run.entry);
      }
      total = reducer(total, state);
    }
    return total;
  }

  // Those that start at the terms `first`, `first` + `gap` and so on.
  template <class State>
  LINALGD_HD void AddEvenRuns(State& state, const T* all, int64_t first, int64_t gap) const {
    using Run = Neighbours<T, kCount>;
    const int64_t step = terms.step(0);
    const T* from = all + (first * step);
    Run runs[kLoadsAtOnce];
    if (step == 1 && reinterpret_cast<uintptr_t>(all) % alignof(Run) == 0) {
      ForEachOfRun<kLoadsAtOnce>(kLoadsAtOnce, [&](int load) {
        runs[load] = *reinterpret_cast<const Run*>(from + (load * gap));
      });
    } else {
      ForEachOfRun<kLoadsAtOnce>(kLoadsAtOnce, [&](int load) {
        const T* start = from + (load * gap * step);
        ForEachOfRun<kCount>(kCount, [&](int k) { runs[load].at[k] = start[k * step]; });
      });
    }
    ForEachOfRun<kLoadsAtOnce>(kLoadsAtOnce, [&](int load) {
      reducer.Add(state, runs[load], kCount, first + (load * gap));
    });
  }
};

// One thread's join of the states that an earlier pass left.
template <class Reducer, class State>
struct ReduceStates {
  Reducer reducer;
  const State* states;
  int64_t count;  // For each item.

  LINALGD_HD State operator()(int64_t item, int64_t part, int64_t parts) const {
    State total = states[(item * count) + part];
    LINALGD_UNROLL(kLoadsAtOnce)
    for (int64_t k = part + parts; k < count; k += parts) {
      total = reducer(total, states[(item * count) + k]);
    }
    return total;
  }
};

// Writes the result if one state is left for each item. Otherwise it returns those.
template <class State, class Device, class Source>
State* ReducePass(Device& device, const Source& source, Sharing sharing, Elements result) {
  const auto reducer = source.reducer;
  const int64_t count = sharing.states();
  State* states = count > 1 ? NewScratch<State>(device, sharing.items * count) : nullptr;
  device.ForEachJoined(
      sharing.items * sharing.parts, sharing.lanes,
      [=] LINALGD_HD(int64_t thread) -> State {
        return source(sharing.ItemOf(thread), sharing.PartOf(thread), sharing.parts);
      },
      reducer,
      [=] LINALGD_HD(int64_t thread, State state) {
        const int64_t item = sharing.ItemOf(thread);
        if (states == nullptr) return reducer.Finish(state, result, item);
        states[(item * count) + (sharing.PartOf(thread) / sharing.lanes)] = state;
      });
  return states;
}

template <class T, class Device, class Reducer>
void ReduceWith(Device& device, const ArrayTask& task, Reducer reducer) {
  using State = decltype(reducer.Start());
  constexpr int kCount = kRunLength<T, Device>;
  const ArrayWork& work = task.work;
  const auto items = Walk<1>::Of(work, {work.operands[0]}, ~work.axes);
  auto walk = Walk<1>::Of(work, {Strides{.steps = work.operands[0].steps}}, work.axes);
  if (work.reduction != Reduction::kArgmin && work.reduction != Reduction::kArgmax) {
    walk = walk.InOrderOf(0);
  }
  const Runs<1, kCount> terms(walk);
  const bool side_by_side =
      items.rank == 0 || std::abs(terms.step(0)) < std::abs(items.axes.at(items.rank - 1).steps[0]);
  Sharing sharing = Sharing::For<Device>(items.count(), terms.count(), side_by_side);
  const bool is_even = walk.rank == 1 && task.operands[0].dtype == kDTypeOf<T>;
  const ReduceTerms<T, Reducer, kCount> first{
      reducer, task.operands[0], items, terms, terms.count(), is_even ? walk.count() / kCount : 0};
  const State* states = ReducePass<State>(device, first, sharing, task.result);
  while (states != nullptr) {
    const ReduceStates<Reducer, State> next{reducer, states, sharing.states()};
    sharing = Sharing::For<Device>(sharing.items, next.count, true);
    states = ReducePass<State>(device, next, sharing, task.result);
  }
}

template <class Device>
void Reduce(Device& device, const ArrayTask& task) {
  if (task.result_count == 0) return;
  const ArrayWork& work = task.work;
  const Reduction kind = work.reduction;
  const int64_t terms = work.count() / task.result_count;
  const bool gives_place = kind == Reduction::kArgmin || kind == Reduction::kArgmax;
  VisitComputed(work.dtype, [&]<class T>(T) {
    if (kind == Reduction::kSum || kind == Reduction::kProduct || kind == Reduction::kMean) {
      const double divisor = kind == Reduction::kMean ? terms : 1;
      ReduceWith<T>(device, task, Total<Accumulator<T>>{kind == Reduction::kProduct, divisor});
    } else if (kind == Reduction::kVariance) {
      if constexpr (std::is_floating_point_v<T>) {
        ReduceWith<T>(device, task, Variance{std::max(terms - work.correction, 0.0)});
      }
    } else if constexpr (!kIsComplex<T>) {
      const bool largest = kind == Reduction::kMax || kind == Reduction::kArgmax;
      ReduceWith<T>(device, task, Extreme<T>{largest, gives_place});
    }
  });
}

}  // namespace linalgd::arrays
