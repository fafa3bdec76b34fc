// Maps, and the steps that only copy: assignments, joins and ranges.
#pragma once

#include <cstdint>

#include "backend/routines/array/array_task.h"
#include "backend/routines/array/costly_functions.h"
#include "core/costly.h"

namespace linalgd::arrays {

// Three operands, of which the last ones may be absent, and the result.
inline constexpr int kMapTensors = 4;
inline constexpr int kResult = 3;
using MapTensors = std::array<Elements, kMapTensors>;

template <class T, bool kCostly, int kCount>
struct MapRun {
  Function function;
  MapTensors tensors;
  Runs<kMapTensors, kCount> runs;

  LINALGD_HD void operator()(int64_t number) const {
    const auto run = runs[number];
    const auto load = [&](int k) {
      if (tensors[k].dtype == DType::kNone) return Neighbours<T, kCount>{};
      return tensors[k].template Load<T, kCount>(run.places[k], runs.step(k), run.count);
    };
    Neighbours<T, kCount> a = load(0);
    const Neighbours<T, kCount> b = load(1);
    const Neighbours<T, kCount> c = kCostly ? b : load(2);
    ForEachOfRun<kCount>(run.count, [&](int k) {
      if constexpr (kCostly) {
        a.at[k] = CostlyFunction(function, a.at[k], b.at[k]);
      } else if (function != Function::kCopy) {
        a.at[k] = PlainFunction(function, a.at[k], b.at[k], c.at[k]);
      }
    });
    tensors[kResult].Store(run.places[kResult], runs.step(kResult), run.count, a);
  }
};

template <class Device>
void MapIn(Device& device, DType dtype, Function function, const MapTensors& tensors,
           const Walk<kMapTensors>& walk) {
  VisitComputed(dtype, [&]<class T>(T) {
    // A map spends more on finding its places than a reduction, so wide types take longer runs.
    constexpr int kCount = kRunLength<T, Device> * (sizeof(T) > 4 ? 2 : 1);
    const Runs<kMapTensors, kCount> runs(walk);
    if (IsCostly(function)) {
      device.ForEachIndex(runs.count(), MapRun<T, true, kCount>{function, tensors, runs});
    } else {
      device.ForEachIndex(runs.count(), MapRun<T, false, kCount>{function, tensors, runs});
    }
  });
}

// A walk of two axes, whose places a compiler can work out once for many entries.
struct TwoAxes {
  Walk<kMapTensors>::Axis outer;
  Walk<kMapTensors>::Axis inner;
  Walk<kMapTensors>::Places offsets;

  LINALGD_HD int64_t operator()(int tensor, int64_t entry) const {
    const int64_t row = outer.extent == 1 ? 0 : static_cast<uint64_t>(entry) / inner.extent;
    return offsets[tensor] + (row * outer.steps[tensor]) +
           ((entry - (row * inner.extent)) * inner.steps[tensor]);
  }
};

// The operand is contiguous along the axis `across`, and the result along the last. There are at
// most two other axes.
template <class Word, class Device>
void CopyCrosswise(Device& device, const Word* from, Word* to, Walk<kMapTensors> walk, int across) {
  const auto down = walk.RemoveLast();
  const auto right = walk.Remove(across);
  const auto inner = walk.RemoveLast();
  const auto outer = walk.RemoveLast();
  const TwoAxes start{outer, inner, walk.offsets};
  device.template Move<Word>(
      outer.extent * inner.extent, down.extent, right.extent, true,
      [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
        return from[start(0, b) + (i * down.steps[0]) + j];
      },
      [=] LINALGD_HD(int64_t b, int64_t i, int64_t j, Word word) {
        to[start(kResult, b) + i + (j * right.steps[kResult])] = word;
      });
}

template <class Device>
bool TryCopyCrosswise(Device& device, Elements from, Elements to, const Walk<kMapTensors>& walk) {
  constexpr int64_t kLeastSide = 24;
  if (walk.rank < 2 || walk.rank > 4 || from.dtype != to.dtype || SizeOf(to.dtype) < 4)
    return false;
  const auto& last = walk.axes.at(walk.rank - 1);
  const auto across = std::find_if(walk.axes.data(), &last, [](const auto& axis) {
    return axis.steps[0] == 1 && axis.extent >= kLeastSide;
  });
  if (across == &last || last.steps[kResult] != 1 || last.extent < kLeastSide ||
      std::abs(last.steps[0]) <= 1) {
    return false;
  }
  const auto copy = [&]<class Word>(Word) {
    CopyCrosswise(device, from.As<Word>(), to.As<Word>(), walk,
                  static_cast<int>(across - walk.axes.data()));
  };
  const int64_t size = SizeOf(to.dtype);
  size == 4 ? copy(uint32_t()) : size == 8 ? copy(uint64_t()) : copy(Complex<double>());
  return true;
}

template <class Device>
void CopyView(Device& device, const ArrayWork& loops, Elements from, const Strides& source,
              Elements to, const Strides& target) {
  const auto walk = Walk<kMapTensors>::Of(loops, {source, {}, {}, target}).InOrderOf(kResult);
  if (walk.count() == 0 || TryCopyCrosswise(device, from, to, walk)) return;
  // As an int64, a large uint64 would be negative.
  const bool in_double = from.dtype == DType::kUint64 && IsFloating(to.dtype);
  MapIn(device, in_double ? DType::kFloat64 : from.dtype, Function::kCopy, {from, {}, {}, to},
        walk);
}

template <class Device>
void Map(Device& device, const ArrayTask& task) {
  const ArrayWork& work = task.work;
  const auto& [a, b, c] = task.operands;
  if (work.function == Function::kCopy) {
    return CopyView(device, work, a, work.operands[0], task.result, work.result);
  }
  // A bool is computed as 0 or 1, and an absent operand as 0.
  const bool negates = work.function == Function::kBitwiseInvert && work.dtype == DType::kBool;
  MapIn(device, work.dtype, negates ? Function::kEqual : work.function, {a, b, c, task.result},
        Walk<kMapTensors>::Of(work,
                              {work.operands[0], work.operands[1], work.operands[2], work.result}));
}

template <class Device>
void CopyFirstOperand(Device& device, const ArrayTask& task) {
  const Strides dense{.steps = {1}};
  CopyView(device, {.rank = 1, .extents = {task.result_count}}, task.operands[0], dense,
           task.result, dense);
}

template <class Device>
void Assign(Device& device, const ArrayTask& task) {
  const ArrayWork& work = task.work;
  CopyFirstOperand(device, task);
  CopyView(device, work, task.operands[1], work.operands[1], task.result, work.result);
}

template <class Device>
void JoinOperands(Device& device, const ArrayTask& task) {
  ArrayWork loops = task.work;
  for (int k = 0; k < ArrayWork::kOperands; ++k) {
    const int64_t length = loops.extents.at(task.axis()) = loops.lengths.at(k);
    CopyView(device, loops, task.operands.at(k), loops.operands.at(k), task.result, loops.result);
    loops.result.offset += length * loops.result.steps.at(task.axis());
  }
}

template <class Device>
void Arange(Device& device, const ArrayTask& task) {
  const Elements result = task.result;
  device.ForEachIndex(task.result_count, [=] LINALGD_HD(int64_t k) { result.Set(k, k); });
}

}  // namespace linalgd::arrays
