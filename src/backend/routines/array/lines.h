// Scans and sorts, which work on each line along one axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "backend/routines/array/array_task.h"
#include "backend/routines/array/reducers.h"

namespace linalgd::arrays {

struct Lines {
  explicit Lines(const ArrayTask& task)
      : starts(Walk<2>::Of(task.work, {task.work.operands[0], task.work.result}, ~task.work.axes)),
        count(starts.count()),
        length(task.work.extents.at(task.axis())),
        operand_step(task.work.operands[0].steps.at(task.axis())),
        result_step(task.work.result.steps.at(task.axis())) {}

  Walk<2> starts;  // In the operand and in the result.
  int64_t count;
  int64_t length;
  int64_t operand_step;
  int64_t result_step;
};

// Few long lines are cut into stretches: each finds its total, the totals are scanned, and each
// stretch goes on from the total before it.
template <class T, class Device>
void ScanIn(Device& device, const ArrayTask& task) {
  const Lines lines(task);
  const Total<T> join{task.work.reduction == Reduction::kProduct};
  const Elements operand = task.operands[0];
  const Elements result = task.result;
  const int64_t wanted = std::min<int64_t>(Device::kThreads / lines.count, std::sqrt(lines.length));
  const int64_t length = CeilDiv(lines.length, std::max<int64_t>(wanted, 1));
  const int64_t stretches = CeilDiv(lines.length, length);
  T* totals = stretches > 1 ? NewScratch<T>(device, lines.count * stretches) : nullptr;

  for (const bool writes : {false, true}) {
    if (!writes && stretches == 1) continue;
    device.ForEachIndex(lines.count * stretches, [=] LINALGD_HD(int64_t k) {
      const auto start = lines.starts[k % lines.count];
      const int64_t first = k / lines.count * length;
      bool has_total = writes && first > 0;
      T total = has_total ? totals[k - lines.count] : join.Start();
      for (int64_t i = first; i < std::min(first + length, lines.length); ++i, has_total = true) {
        const T term = operand.Get<T>(start[0] + (i * lines.operand_step));
        total = has_total ? join(total, term) : term;
        if (writes) result.Set(start[1] + (i * lines.result_step), total);
      }
      if (!writes) totals[k] = total;
    });
    if (writes) break;
    device.ForEachIndex(lines.count, [=] LINALGD_HD(int64_t line) {
      for (int64_t k = line + lines.count; k < lines.count * stretches; k += lines.count) {
        totals[k] = join(totals[k - lines.count], totals[k]);
      }
    });
  }
}

template <class Device>
void Scan(Device& device, const ArrayTask& task) {
  if (task.result_count == 0) return;
  VisitComputed(task.work.dtype, [&]<class T>(T) { ScanIn<Accumulator<T>>(device, task); });
}

// No two of a line are equal, so any sort of them is stable.
struct alignas(16) SortEntry {
  uint64_t key;
  int64_t index;

  LINALGD_HD bool operator<(SortEntry other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

// A number that orders as the element does.
LINALGD_HD inline uint64_t SortKey(Elements operand, int64_t place) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!IsFloating(operand.dtype)) {
    return operand.Get<int64_t>(place) ^ (operand.dtype == DType::kUint64 ? 0 : kSign);
  }
  const auto number = operand.Get<double>(place);
  if (std::isnan(number)) return ~uint64_t{0};
  uint64_t bits = 0;
  if (number != 0) std::memcpy(&bits, &number, sizeof bits);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

// Merges sorted stretches in pairs. Each entry finds its place by a search in the other stretch.
template <class Device>
SortEntry* MergeSort(Device& device, SortEntry* from, int64_t count, int64_t length) {
  auto* to = NewScratch<SortEntry>(device, count * length);
  for (int64_t width = 1; width < length; width *= 2, std::swap(from, to)) {
    device.ForEachIndex(count * length, [=] LINALGD_HD(int64_t k) {
      const int64_t place = k % length;
      const int64_t line = k - place;
      const int64_t own = place & -width;
      const int64_t other = own ^ width;
      const SortEntry entry = from[k];
      int64_t low = other;
      for (int64_t high = std::min(other + width, length); low < high;) {
        const int64_t middle = (low + high) / 2;
        from[line + middle] < entry ? low = middle + 1 : high = middle;
      }
      to[line + std::min(own, other) + (place - own) + (low - other)] = entry;
    });
  }
  return from;
}

template <class Device>
void Sort(Device& device, const ArrayTask& task) {
  const Lines lines(task);
  const Elements operand = task.operands[0];
  const Elements result = task.result;
  const uint64_t flip = task.work.descending ? ~uint64_t{0} : 0;
  auto* entries = NewScratch<SortEntry>(device, task.result_count);
  device.ForEachIndex(task.result_count, [=] LINALGD_HD(int64_t k) {
    const int64_t index = k % lines.length;
    const int64_t place = lines.starts[k / lines.length][0] + (index * lines.operand_step);
    entries[k] = {SortKey(operand, place) ^ flip, index};
  });
  if constexpr (Device::kThreads == 1) {
    for (int64_t k = 0; k < task.result_count; k += lines.length) {
      std::sort(entries + k, entries + k + lines.length);
    }
  } else {
    entries = MergeSort(device, entries, lines.count, lines.length);
  }
  int64_t* indices = task.indices.As<int64_t>();
  device.ForEachIndex(task.result_count, [=] LINALGD_HD(int64_t k) {
    const auto start = lines.starts[k / lines.length];
    const int64_t place = start[1] + (k % lines.length * lines.result_step);
    indices[place] = entries[k].index;
    result.Take(place, operand, start[0] + (entries[k].index * lines.operand_step));
  });
}

}  // namespace linalgd::arrays
