// Moves a team's matrices between device memory and its own room.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/cuda/kernels/common/exponents.cuh"
#include "backend/cuda/kernels/common/largest.cuh"
#include "backend/cuda/kernels/direct.h"

namespace linalgd::cuda {

// Calls write(line, place, read(line, place)), with neighbouring threads at neighbouring places,
// and with several reads in flight.
template <int kBatch, class Team, class Read, class Write>
__device__ void MoveLines(const Team& team, int lines, int length, Read read, Write write) {
  const int width_log = min(Log2((2 * length) - 1), Log2(min(team.size, +kWarp)));
  const int stride = team.size >> width_log;
#pragma unroll 1
  for (int place = team.lane & ((1 << width_log) - 1); place < length; place += 1 << width_log) {
#pragma unroll 1
    for (int line = team.lane >> width_log; line < lines; line += kBatch * stride) {
      decltype(read(0, 0)) values[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) values[k] = read(min(line + (k * stride), lines - 1), place);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (line + (k * stride) < lines) write(line + (k * stride), place, values[k]);
      }
    }
  }
}

template <class T>
__device__ bool LiesByRows(const Mat<T>& a) {
  return a.rows == 1 || (a.cols > 1 && abs(a.col_step) < abs(a.row_step));
}

// Calls write(i, j, read(i, j)) for each entry of `shape`, which is not empty, in the order of its
// memory.
template <class Team, class T, class Read, class Write>
__device__ void Move(const Team& team, const Mat<T>& shape, Read read, Write write) {
  constexpr int kBatch = 2;
  if (LiesByRows(shape)) return MoveLines<kBatch>(team, shape.rows, shape.cols, read, write);
  MoveLines<kBatch>(
      team, shape.cols, shape.rows, [&](int j, int i) { return read(i, j); },
      [&](int j, int i, auto value) { write(i, j, value); });
}

// Sets each entry of `a` to value(i, j).
template <class Team, class T, class Value>
__device__ void Fill(const Team& team, const Mat<T>& a, Value value) {
  Move(
      team, a, [&](int i, int j) { return T(value(i, j)); },
      [&](int i, int j, T x) { a(i, j) = x; });
}

// The same for the team's own matrix of an output, which is blank if the matrix has `failed`.
template <class Team, class T, class Value>
__device__ void Store(const Team& team, const Stack<T>& out, bool failed, Value value) {
  if (!team.live) return;
  Fill(team, ViewOf(out, team.b),
       [&](int i, int j) { return failed ? Blank<T>() : T(value(i, j)); });
}

template <class Team>
__device__ void StoreInfo(const Team& team, const Infos& info, int value) {
  if (info && team.live && team.leads()) info(team.b) = value;
}

template <class Team>
__device__ void StorePanelInfo(const Team& team, const Infos& info, Panel panel, int value) {
  if (!panel.is_panel) return StoreInfo(team, info, value);
  if (value != 0 && team.leads() && info(team.b) == 0) info(team.b) = panel.first + value;
}

// Copies `pattern` of a matrix, using one reading of each entry, and syncs. Returns the Largest.
template <class Team, class T>
__device__ Real<T> Load(Team& team, Mat<T> from, Mat<T> to, Pattern pattern = {},
                        bool conjugate = false) {
  if (!LiesByRows(from)) {
    from = from.Transposed();
    to = to.Transposed();
    Swap(pattern.below, pattern.above);
  }
  Largest<T> largest;
  MoveLines<Team::kBlock ? kBatchOf<T> : 4>(
      team, from.rows, from.cols,
      [&](int i, int j) { return pattern.Reads(i, j) ? from(i, j) : T(0); },
      [&](int i, int j, T x) {
        if (i == j) x = pattern.OnDiagonal(x);
        x = largest.See(conjugate ? Conj(x) : x);
        if (pattern.hermitian && !pattern.Reads(i, j)) return;
        if (pattern.hermitian) to(j, i) = Conj(x);
        to(i, j) = x;
      });
  return largest.Of(team);
}

template <class Team, class T>
__device__ Real<T> LargestOf(Team& team, const Mat<T>& a) {
  Largest<T> largest;
  team.Each(0, a.rows, [&](int i) {
#pragma unroll 1
    for (int j = 0; j < a.cols; ++j) largest.See(a(i, j));
  });
  return largest.Of(team);
}

// Multiplies by 2^exponent, and syncs. Zeros take the place of a matrix that has `failed`.
template <class Team, class T>
__device__ void Rescale(const Team& team, const Mat<T>& a, int exponent, bool failed) {
  if (exponent != 0 || failed) {
    team.Each(0, a.rows, [&](int i) {
#pragma unroll 1
      for (int j = 0; j < a.cols; ++j) a(i, j) = failed ? T(0) : ShiftSlowly(a(i, j), exponent);
    });
  }
  team.Sync();
}

// The power of two that brings a matrix near enough to 1 for the iterations' squares to be safe.
template <class R>
__device__ int NormalizingExponent(R largest) {
  constexpr R kComfort = 256;
  return largest < kComfort && largest > 1 / kComfort ? 0 : -ExponentOf(largest);
}

}  // namespace linalgd::cuda
