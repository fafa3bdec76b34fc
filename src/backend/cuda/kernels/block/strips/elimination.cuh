// LU with partial pivoting, as work for a Relay. A strip is factored within its warp, so a block
// meets one barrier for each strip, and not two for each column.
#pragma once

#include "backend/cuda/kernels/block/strips/pivots.cuh"
#include "backend/cuda/kernels/block/strips/sheet.cuh"

namespace linalgd::cuda {

// A row that has been a pivot goes through the same instructions as the others, and what it then
// holds is not stored. For an inverse it is: the row starts anew as one of the identity, and so
// becomes its row of Y in Y U = I. Then Y takes the place of U, and zeros that of each Corner.
template <class T, int kSlots>
class Elimination {
 public:
  __device__ Elimination(const Sheet<T, kSlots>& sheet, int steps, bool no_pivot, bool invert)
      : sheet_(sheet), held_(sheet), steps_(steps), no_pivot_(no_pivot), invert_(invert) {}

  __device__ const Screen<T>& screen() const { return screen_; }

  __device__ void Take(int strip) {
    // A last strip of one pack, as for one right-hand side, costs less room and time.
    width_ = sheet_.cols - (strip * kWidth) <= kPack ? kPack : kWidth;
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      held_.rows[r].Clear();
      held_.rows[r].Read(held_.homes[r] + (strip * kWidth), width_);
#pragma unroll
      for (const T entry : held_.rows[r].at) screen_.See(entry);
    }
    __syncwarp();
  }

  __device__ void Apply(int earlier, int strip) {
    const int first = earlier * kWidth;
    const unsigned chosen = sheet_.record->chosen[earlier][LaneOfThread()];
    T* tops[kWidth];
#pragma unroll
    for (int k = 0; k < kWidth; ++k) tops[k] = sheet_.RowAt(first + k) + (strip * kWidth);
    if (width_ == kWidth) {
      ShowChosen<kWidth>(chosen, strip);
    } else {
      ShowChosen<kPack>(chosen, strip);
    }
    if (invert_) {
#pragma unroll
      for (int r = 0; r < kSlots; ++r) {
        if ((chosen & (1U << r)) != 0) held_.rows[r].Clear();
      }
    }
    __syncwarp();
    SolveTops(earlier, tops);
    __syncwarp();
    if (width_ == kWidth) {
      held_.template Subtract<kWidth>(first, tops);
    } else {
      held_.template Subtract<kPack>(first, tops);
    }
  }

  __device__ void Finish(int strip) {
    const int first = strip * kWidth;
    const int end = min(first + kWidth, steps_);
    unsigned tags[kSlots];
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      const int place = sheet_.record->places[Held::RowOf(r)];
      tags[r] = place >= first && place < sheet_.rows ? place | kCandidate : place;
    }
    // The second half of the steps has half the columns left.
    int k = first;
#pragma unroll 1
    for (; k < min(first + (kWidth / 2), end); ++k) Step<kWidth>(k, tags);
#pragma unroll 1
    for (; k < end; ++k) Step<kWidth / 2>(k, tags);

    unsigned chosen = 0;
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      const int place = static_cast<int>(tags[r] & kPlaceBits);
      if (place >= first && place < end) chosen |= 1U << r;
      if (place >= first) sheet_.record->starts[place] = (held_.homes[r] - sheet_.data) * sizeof(T);
      sheet_.record->places[Held::RowOf(r)] = place;
    }
    sheet_.record->chosen[strip][LaneOfThread()] = chosen;
    __syncwarp();
    FinishPivotRows(strip);
  }

 private:
  using Held = HeldStrip<T, kSlots>;
  static constexpr int kWidth = Held::kWidth;
  static constexpr int kPack = Held::kPack;
  static_assert(kSlots * kWarp <= kPlaceBits + 1);

  template <int kColumns>
  __device__ void ShowChosen(unsigned chosen, int strip) const {
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      if ((chosen & (1U << r)) != 0)
        held_.rows[r].Write(held_.homes[r] + (strip * kWidth), kColumns);
    }
  }

  // Turns the pivot rows of an earlier strip into rows of U. A lane takes a column.
  __device__ void SolveTops(int earlier, T* const (&tops)[kWidth]) const {
    Corner<T> l = sheet_.record->corners[earlier];
    const int j = LaneOfThread() & (width_ - 1);
    const int count = LaneOfThread() < width_ ? steps_ - (earlier * kWidth) : 0;
    T x[kWidth];
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      x[i] = tops[i][j];
#pragma unroll
      for (int k = 0; k < i; ++k) x[i] = MinusProduct(x[i], l(i, k), x[k]);
    }
    __syncwarp();
#pragma unroll
    for (int i = 1; i < kWidth; ++i) {
      if (i < count) tops[i][j] = x[i];
    }
  }

  // Eliminates column k, which is the first in the registers, and moves the others up. So the steps
  // need not be unrolled.
  template <int kColumns>
  __device__ void Step(unsigned k, unsigned (&tags)[kSlots]) {
    T* line = sheet_.record->lines[k % kWidth];
    Real<T> sizes[kSlots];
#pragma unroll
    for (int r = 0; r < kSlots; ++r)
      sizes[r] = kIsComplex<T> ? Abs1(held_.rows[r][0]) : Re(held_.rows[r][0]);
    const Choice choice = ChoosePivot(sizes, tags, no_pivot_);
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      if (tags[r] == choice.tag) held_.rows[r].Write(line, kColumns);
    }
    __syncwarp();
    StripRow<T> top;
    top.Read(line, kColumns);
    if (LaneOfThread() == 0) sheet_.record->pivots[k] = choice.tag & kPlaceBits;
#pragma unroll
    for (unsigned& tag : tags) {
      const unsigned moved = tag == (k | kCandidate) ? choice.tag : tag;
      tag = tag == choice.tag ? k : moved;
    }
    if (invert_) [[unlikely]] {
#pragma unroll
      for (int r = 0; r < kSlots; ++r) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) {
          if (tags[r] == k) held_.rows[r][j] = T(j == 0 ? 1 : 0);
        }
      }
    }

    T pivot = top[0];
    if (!choice.is_usual) [[unlikely]] {
      pivot = MakeUsual(k, pivot);
    }
    // As a signed number, a candidate's tag is negative.
    const int stored_below = invert_ ? sheet_.rows : 0;
    const T reciprocal = Reciprocal(pivot);
#pragma unroll
    for (int r = 0; r < kSlots; ++r) {
      StripRow<T>& row = held_.rows[r];
      const T factor = Quotient(row[0], pivot, reciprocal);
#pragma unroll
      for (int j = 1; j < kColumns; ++j) row[j - 1] = MinusProduct(row[j], factor, top[j]);
      if (static_cast<int>(tags[r]) < stored_below) held_.homes[r][k] = factor;
    }
  }

  // Scales the pivot of step k, and its column alike. As in LAPACK, a zero divides nothing.
  __device__ T MakeUsual(int k, T pivot) {
    if (pivot == T(0)) {
      if (LaneOfThread() == 0 && sheet_.record->info == 0) sheet_.record->info = k + 1;
      pivot = T(1);
    }
    const Real<T> lift = LiftFor(Abs1(pivot));
#pragma unroll
    for (StripRow<T>& row : held_.rows) row[0] = row[0] * lift;
    return pivot * lift;
  }

  // Within the strip, they have only their part of L so far. All reads come before any write, and
  // need no branch.
  __device__ void FinishPivotRows(int strip) const {
    constexpr int kRounds = (kWidth * kWidth + kWarp - 1) / kWarp;
    const int first = strip * kWidth;
    const int j = LaneOfThread() % kWidth;
    const auto row_of = [](int round) { return ((round * kWarp) + LaneOfThread()) / kWidth; };
    T* entries[kRounds];
    T values[kRounds];
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const int i = row_of(round) % kWidth;
      entries[round] = sheet_.RowAt(first + i) + first + (j & (width_ - 1));
      values[round] = *(j < i ? entries[round] : &sheet_.record->lines[i][j - i]);
    }
    __syncwarp();
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const int i = row_of(round);
      const bool exists = i < min(+kWidth, steps_ - first) && j < width_;
      if (j < i && i < kWidth) sheet_.record->corners[strip](i, j) = exists ? values[round] : T(0);
      if (exists && invert_ == (j < i)) *entries[round] = invert_ ? T(0) : values[round];
    }
  }

  Sheet<T, kSlots> sheet_;
  Held held_;
  int steps_;
  bool no_pivot_;
  bool invert_;
  int width_ = kWidth;
  Screen<T> screen_;
};

}  // namespace linalgd::cuda
