// A nest of loops through several tensors at once, numbered in row-major order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "backend/scalar.h"
#include "core/array_work.h"

namespace linalgd::arrays {

inline constexpr uint32_t kAllAxes = ~0U;

template <int kTensors>
struct Walk {
  using Places = std::array<int64_t, kTensors>;
  struct Axis {
    int64_t extent = 1;
    Places steps{};
  };

  int rank = 0;
  std::array<Axis, kMaxRank> axes;
  Places offsets{};

  // Those loops of `work` that have a bit in `chosen`.
  static Walk Of(const ArrayWork& work, const std::array<Strides, kTensors>& tensors,
                 uint32_t chosen = kAllAxes) {
    Walk walk;
    for (int k = 0; k < kTensors; ++k) walk.offsets.at(k) = tensors.at(k).offset;
    for (int axis = 0; axis < work.rank; ++axis) {
      if ((chosen >> axis & 1) == 0 || work.extents.at(axis) == 1) continue;
      Axis& own = walk.axes.at(walk.rank++);
      own.extent = work.extents.at(axis);
      for (int k = 0; k < kTensors; ++k) own.steps.at(k) = tensors.at(k).steps.at(axis);
    }
    return walk.Joined();
  }

  // The same entries, in the order in which they lie in one of the tensors.
  Walk InOrderOf(int tensor) const {
    Walk walk = *this;
    std::ranges::sort(std::span(walk.axes).first(rank), std::greater(),
                      [&](const Axis& axis) { return std::abs(axis.steps.at(tensor)); });
    return walk.Joined();
  }

  // Takes an axis out of the walk. Without any, there is one of extent 1.
  Axis Remove(int axis) {
    if (rank == 0) return {};
    const Axis removed = axes.at(axis);
    std::shift_left(axes.begin() + axis, axes.begin() + rank--, 1);
    return removed;
  }
  Axis RemoveLast() { return Remove(rank - 1); }

  int64_t count() const {
    int64_t count = 1;
    for (const Axis& axis : std::span(axes).first(rank)) count *= axis.extent;
    return count;
  }

  // Where an entry lies in each tensor.
  LINALGD_HD Places operator[](int64_t entry) const {
    Places places = offsets;
    auto rest = static_cast<uint64_t>(entry);
    LINALGD_UNROLL(1)
    for (int axis = rank - 1; axis >= 0; --axis) {
      const uint64_t outer = axis == 0 ? 0 : rest / axes[axis].extent;
      const auto index = static_cast<int64_t>(rest - (outer * axes[axis].extent));
      for (int k = 0; k < kTensors; ++k) places[k] += index * axes[axis].steps[k];
      rest = outer;
    }
    return places;
  }

 private:
  // Makes one axis of neighbours that every tensor goes through evenly.
  Walk Joined() const {
    Walk walk{.offsets = offsets};
    for (const Axis& axis : std::span(axes).first(rank)) {
      const auto continues = [&](int64_t outer, int64_t inner) {
        return outer == inner * axis.extent;
      };
      if (walk.rank > 0 &&
          std::ranges::equal(walk.axes.at(walk.rank - 1).steps, axis.steps, continues)) {
        Axis& last = walk.axes.at(walk.rank - 1);
        last = {last.extent * axis.extent, axis.steps};
      } else {
        walk.axes.at(walk.rank++) = axis;
      }
    }
    return walk;
  }
};

// A walk in runs of up to kCount neighbours along its last axis.
template <int kTensors, int kCount>
class Runs {
 public:
  struct Run {
    Walk<kTensors>::Places places;  // Of its first entry,
    int64_t entry;                  // which has this number in the walk.
    int count;
  };

  explicit Runs(Walk<kTensors> walk)
      : last_(walk.RemoveLast()), rows_(walk), in_a_row_(CeilDiv(last_.extent, kCount)) {}

  int64_t count() const { return rows_.count() * in_a_row_; }
  LINALGD_HD int64_t step(int tensor) const { return last_.steps[tensor]; }

  LINALGD_HD Run operator[](int64_t run) const {
    const int64_t row = rows_.rank == 0 ? 0 : static_cast<uint64_t>(run) / in_a_row_;
    const int64_t first = (run - (row * in_a_row_)) * kCount;
    auto places = rows_[row];
    for (int k = 0; k < kTensors; ++k) places[k] += first * last_.steps[k];
    const int64_t left = last_.extent - first;
    return {places, (row * last_.extent) + first, left < kCount ? static_cast<int>(left) : kCount};
  }

 private:
  Walk<kTensors>::Axis last_;
  Walk<kTensors> rows_;
  int64_t in_a_row_;
};

}  // namespace linalgd::arrays
