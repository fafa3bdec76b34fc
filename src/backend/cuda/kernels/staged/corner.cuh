// Aggressive early deflation, after Braman, Byers and Mathias. The last rows of the active block
// are taken to a Schur form U^H C U in shared memory, which turns the one entry to their left into
// a column, the spike. Values whose entries of the spike are negligible have converged, and the
// others are the next sweep's shifts. The values are not reordered, since those that have converged
// come last anyway: on random matrices, reordering saves no sweep.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/francis.cuh"
#include "backend/cuda/kernels/block/team/reflectors.cuh"
#include "backend/cuda/kernels/staged/train.cuh"

namespace linalgd::cuda {

template <class T>
class Corner {
 public:
  using R = Real<T>;
  static constexpr int kMostRows = 24;

  template <class Room>
  LINALGD_HD void PlaceVectors(Room& room) {
    room.Place(closes_, kMostRows);
  }
  template <class Room>
  LINALGD_HD void PlaceMatrices(Room& room) {
    room.Place(both_, 2 * kMostRows, kMostRows + 1);
  }

  // Finds the Schur form of the last `rows` rows, and how many of them have converged. Returns
  // false if the iteration gives up. It syncs.
  __device__ bool Solve(Team<true>& team, const ActiveBlock<T>& block, int rows, int sweeps_per_row,
                        R largest, R floor) {
    rows_ = rows;
    top_ = block.hi + 1 - rows;
    Fill(team, u(), [](int i, int j) { return i == j ? 1 : 0; });
    link_ = top_ > block.lo ? block.h(top_, top_ - 1) : T(0);
    Load(team, block.h.Block(top_, top_, rows, rows), c());
    bool solved = true;
    if (team.lane < kWarp) {
      Team<false> warp = team.OwnWarp();
      solved = Francis<T>(c(), u().Block(0, 0, rows, rows), {}, largest)
                   .Iterate(warp, sweeps_per_row, closes_);
    }
    if (team.Any(!solved)) return false;
    kept_ = rows;
    while (kept_ > 0 && HasConverged(kept_ - 1, floor)) kept_ = FirstOfBlock(kept_ - 1);
    return true;
  }

  __device__ int converged() const { return rows_ - kept_; }

  // Pairs up the values that have not converged, from the last. Returns how many pairs there are,
  // and gives that of one bulge.
  __device__ int FindShifts(int bulge, Shifts<T>& shifts) const {
    int count = 0;
    int single = -1;
    int own_first = -1;
    int own_last = -1;
#pragma unroll 1
    for (int last = kept_ - 1; last >= 0 && count < kBulges; last = FirstOfBlock(last) - 1) {
      int first = FirstOfBlock(last);
      if (first == last) {
        first = single;
        single = single < 0 ? last : -1;
      }
      if (first < 0 || count++ != bulge) continue;
      own_first = first;
      own_last = last;
    }
    if (own_last < 0) return count;
    if (closes_[own_last] != 0) {
      const BlockSpectrum<T> block(c().From(own_first, own_first));
      shifts = {block.far, block.near};
    } else {
      shifts = {c()(own_first, own_first), c()(own_last, own_last)};
    }
    return count;
  }

  // Splits off the rows that have converged, and marks their blocks in `closes`. It syncs, before
  // it changes anything too.
  __device__ void Deflate(Team<true>& team, const ActiveBlock<T>& block, Vec<int> closes) const {
    team.Sync();
    if (converged() == 0) return;
    team.Each(0, rows_, [&](int k) {
      if (k > 0 && closes_[k] == 0) c()(k, k - 1) = T(0);
      if (k >= kept_) closes[top_ + k] = closes_[k];
      spiked()(k, 0) = k < kept_ ? link_ * Conj(u()(0, k)) : T(0);
    });
    team.Sync();
    RestoreHessenberg(team);
    const int skipped = top_ > block.lo ? 0 : 1;
    Fill(team, block.h.Block(top_, top_ - 1 + skipped, rows_, rows_ + 1 - skipped),
         spiked().From(0, skipped));
    block.EachFarLine(team, top_, block.hi + 1,
                      [&](Vec<T> line, bool is_row) { Transform(line.From(top_), is_row); });
    team.Sync();
  }

 private:
  // U lies above C, with rows of zeros between, so that one pass multiplies both from the right.
  __device__ Mat<T> u() const { return both_.Block(0, 1, kMostRows, rows_); }
  __device__ Mat<T> spiked() const { return both_.Block(kMostRows, 0, rows_, rows_ + 1); }
  __device__ Mat<T> c() const { return spiked().From(0, 1); }

  __device__ int FirstOfBlock(int last) const { return closes_[last] != 0 ? last - 1 : last; }

  __device__ bool HasConverged(int last, R floor) const {
    const int first = FirstOfBlock(last);
    R size = (Abs1(c()(first, first)) + Abs1(c()(last, last))) / 2;
    if (first < last) size += std::sqrt(Abs1(c()(first, last))) * std::sqrt(Abs1(c()(last, first)));
    if (size == 0) size = Abs1(link_);
    const R spike = Abs1(link_) * std::fmax(Abs1(u()(0, first)), Abs1(u()(0, last)));
    // So that NaN ends the iteration too.
    return !(spike > std::fmax(floor, kEpsilon<R> * size));
  }

  // In the rows that are kept, from the spike on. It syncs.
  __device__ void RestoreHessenberg(Team<true>& team) const {
#pragma unroll 1
    for (int k = 0; k < kept_ - 1; ++k) {
      const int length = kept_ - k;
      const Vec<T> v = spiked().Col(k).From(k);
      const Reflector<T> reflector = MakeReflector(team, v, length);
      Reflect(team, v, Conj(reflector.tau), c().Block(k, k, length, rows_ - k));
      Reflect<true>(team, v, reflector.tau,
                    both_.Block(0, k + 1, kMostRows + kept_, length).Transposed());
      team.Each(0, length, [&](int i) { v[i] = T(i == 0 ? reflector.beta : 0); });
    }
    team.Sync();
  }

  // Multiplies a column by U^H, or a row by U.
  __device__ void Transform(Vec<T> line, bool is_row) const {
    T held[kMostRows];
#pragma unroll
    for (int i = 0; i < kMostRows; ++i) held[i] = i < rows_ ? AsOfColumn(line[i], is_row) : T(0);
#pragma unroll 1
    for (int j = 0; j < rows_; ++j) {
      const T* const column = &u()(0, j);
      T sums[4] = {};
#pragma unroll
      for (int i = 0; i < kMostRows; ++i) {
        sums[i % 4] = MinusProduct(sums[i % 4], -Conj(column[i]), held[i]);
      }
      line[j] = AsOfColumn((sums[0] + sums[1]) + (sums[2] + sums[3]), is_row);
    }
  }

  Vec<int> closes_;
  Mat<T> both_;
  int top_ = 0;
  int rows_ = 0;
  int kept_ = 0;  // The rows that have not converged.
  T link_{};      // Entry (top, top - 1) of H.
};

}  // namespace linalgd::cuda
