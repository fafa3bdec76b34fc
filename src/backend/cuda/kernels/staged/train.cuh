// A sweep of the QR iteration with a train of bulges, three rows apart and with a warp each, on a
// Hessenberg matrix in device memory. In a tick, every bulge moves one row. The train crosses a
// window of the diagonal in shared memory, and the rest of H and Z then take all those ticks at
// once, so that each of their entries is read once for dozens of steps.
#pragma once

#include "backend/cuda/kernels/block/team/bulges.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/shifts.cuh"

namespace linalgd::cuda {

inline constexpr int kBulges = 8;

// Rows lo..hi of H, which are split from the others. If `z` has no rows, only they are kept right.
template <class T>
struct ActiveBlock {
  Mat<T> h;
  Mat<T> z;
  int lo;
  int hi;

  // Calls visit(line, is_row) for the columns to the right of the square first..end of H, the rows
  // above it, and the rows of Z: all else that a similarity of the square changes.
  template <class Visit>
  __device__ void EachFarLine(const Team<true>& team, int first, int end, Visit visit) const {
    const int columns = (z.rows > 0 ? h.cols : hi + 1) - end;
    const int rows = first - (z.rows > 0 ? 0 : lo);
    team.Each(-z.rows, columns + rows, [&](int k) {
      const Vec<T> line = k < 0         ? z.Row(z.rows + k)
                          : k < columns ? h.Col(end + k)
                                        : h.Row(first - 1 - (k - columns));
      visit(line, k < 0 || k >= columns);
    });
  }
};

// A row's conjugate is transformed as a column is.
template <class T>
__device__ T AsOfColumn(T entry, bool is_row) {
  return kIsComplex<T> && is_row ? Conj(entry) : entry;
}

template <class T>
class Train {
 public:
  // A far line has the entries for this many ticks in flight.
  static constexpr int kTicksInFlight = 4;

  // `ticks` is a multiple of that.
  template <class Room>
  LINALGD_HD void Place(Room& room, int ticks) {
    most_ticks_ = ticks;
    room.Place(ticks_, ticks);
    // A step reaches one column back and three rows down.
    room.Place(window_, kLength + ticks + 1, kLength + ticks + 1);
  }

  // Each of the first `count` warps gives the shifts of its bulge. It syncs.
  __device__ void Sweep(Team<true>& team, const ActiveBlock<T>& block, const Shifts<T>& own,
                        int count) const {
    const int warp = team.lane / kWarp;
    const int end_of_front = block.hi + (3 * (count - 1));
#pragma unroll 1
    for (int front = block.lo; front < end_of_front; front += most_ticks_) {
      const int left = (end_of_front - front + kTicksInFlight - 1) / kTicksInFlight;
      const int ticks = min(most_ticks_, left * kTicksInFlight);
      const int back = front + 3 - kLength;
      const int first = max(back - 1, block.lo);
      const int size = min(front + ticks + 2, block.hi) + 1 - first;
      const Mat<T> part = block.h.Block(first, first, size, size);
      const Mat<T> window = window_.Block(0, 0, size, size);
      Load(team, part, window);
#pragma unroll 1
      for (int tick = 0; tick < ticks; ++tick) {
        const int k = front + tick - (3 * warp);
        const bool moves = warp < count && k >= block.lo && k < block.hi;
        const BulgeStep<T> step =
            Step(team, window, moves, k - first, k == block.lo, block.hi - first, own);
        if (team.lane % kWarp == 0) ticks_[tick].steps[kBulges - 1 - warp] = step;
      }
      team.Sync();
      Fill(team, part, window);
      block.EachFarLine(team, first, first + size, [&](Vec<T> line, bool is_row) {
        PassThrough(line, is_row, back, ticks, block.lo, block.hi);
      });
      team.Sync();
    }
  }

 private:
  static constexpr int kLength = 3 * kBulges;

  // From the back of the train. A bulge that rests has a step of zeros, which changes nothing.
  struct alignas(16) Tick {
    BulgeStep<T> steps[kBulges];
  };

  // A warp moves its bulge on from column k - 1, or begins it. Its rows are its own until the first
  // barrier, and its columns until the second.
  __device__ static BulgeStep<T> Step(const Team<true>& team, const Mat<T>& h, bool moves, int k,
                                      bool begins, int hi, const Shifts<T>& shifts) {
    const Team<false> warp = team.OwnWarp();
    const bool three = k + 1 < hi;
    BulgeStep<T> step{};
    if (moves) {
      const Vec<T> bulge = h.Col(k - 1).From(k);
      T x[3];
      if (begins) {
        shifts.StartBulge(h, x);
      } else {
        x[0] = bulge[0];
        x[1] = bulge[1];
        x[2] = three ? bulge[2] : T(0);
      }
      T beta;
      step = BulgeStep<T>::For(x, beta);
      warp.Sync();
      if (!begins && warp.lane < (three ? 3 : 2)) bulge[warp.lane] = warp.leads() ? beta : T(0);
      warp.Each(k, h.cols, [&](int j) { step.Apply(h.Col(j).From(k), three); });
    }
    team.Sync();
    if (moves) {
      warp.Each(0, min(k + 3, hi) + 1,
                [&](int i) { step.OfRows().Apply(h.Row(i).From(k), three); });
    }
    team.Sync();
    return step;
  }

  // Takes a far line through the ticks, with the entries under the train in registers. The last
  // bulge starts at entry `back`, and only entries lo..hi exist.
  __device__ void PassThrough(Vec<T> line, bool is_row, int back, int ticks, int lo, int hi) const {
    constexpr int kHeld = kLength - 1;
    const int last = min(back + ticks + kHeld - 1, hi);
    const auto read = [&](int k) {
      return k >= lo && k <= last ? AsOfColumn(line[k], is_row) : T(0);
    };
    const auto write = [&](int k, T entry) {
      if (k >= lo && k <= last) line[k] = AsOfColumn(entry, is_row);
    };
    T held[kHeld + kTicksInFlight];
#pragma unroll
    for (int k = 0; k < kHeld + kTicksInFlight; ++k) held[k] = read(back + k);
#pragma unroll 1
    for (int tick = 0; tick < ticks; tick += kTicksInFlight, back += kTicksInFlight) {
      T next[kTicksInFlight];
#pragma unroll
      for (int k = 0; k < kTicksInFlight; ++k) next[k] = read(back + kHeld + kTicksInFlight + k);
#pragma unroll
      for (int k = 0; k < kTicksInFlight; ++k) {
        const Tick& now = ticks_.data[tick + k];
#pragma unroll
        for (int b = 0; b < kBulges; ++b) {
          now.steps[b].Apply(held[k + (3 * b)], held[k + (3 * b) + 1], held[k + (3 * b) + 2]);
        }
        write(back + k, held[k]);
      }
#pragma unroll
      for (int k = 0; k < kHeld; ++k) held[k] = held[k + kTicksInFlight];
#pragma unroll
      for (int k = 0; k < kTicksInFlight; ++k) held[kHeld + k] = next[k];
    }
#pragma unroll
    for (int k = 0; k < kHeld; ++k) write(back + k, held[k]);
  }

  int most_ticks_ = 0;
  Vec<Tick> ticks_;
  Mat<T> window_;
};

}  // namespace linalgd::cuda
